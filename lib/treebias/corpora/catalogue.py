"""Every corpus that treebias knows by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from treebias.corpora import blimp
from treebias.corpora.splits import Split, split_by_name


@dataclass(frozen=True)
class Package:
    """An NLTK data package and the part of it that we use; or with a `url`, files below that."""

    name: str
    megabytes: float  # of the zip
    zip_checksum: str
    files: tuple[str, ...]  # patterns, relative to the package's folder
    checksum: str  # of those files' names and bytes; see `sources.content_checksum`
    url: str = ""


@dataclass(frozen=True)
class Corpus:
    name: str
    kind: Literal["constituency", "dependency", "text", "task"]
    about: str
    licence: str
    credit: str
    package: Package
    # From a file's name, so a document is never divided. Without it, the last tenth is held out.
    split: Callable[[str], Split | None] | None
    folder: str = ""  # within the package
    dependencies: str = ""  # the corpus that has the same sentences as dependency trees
    punctuation: frozenset[str] = frozenset()  # tags
    official_test: bool = False  # whether the test part is its makers' own, not ours


def _wsj_split(name: str) -> Split:
    number = int(name[4:8])
    return "train" if number < 140 else "validation" if number < 170 else "test"


def _brown_split(name: str) -> Split:
    # By the document's number within its genre, so that the genres are in every split.
    number = int(name[2:]) % 20
    return "validation" if number == 5 else "test" if number == 15 else "train"


def _gutenberg_split(name: str) -> Split:
    held_out: dict[str, Split] = {
        "bryant-stories.txt": "validation",
        "chesterton-thursday.txt": "test",
    }
    return held_out.get(name, "train")


PENN_PUNCTUATION = frozenset({".", ",", ":", "-LRB-", "-RRB-", "''", "``", "#", "$"})
_SINICA_MARKS = ("COMMA", "PERIOD", "QUESTION", "COLON", "SEMICOLON", "EXCLANATION", "ETC")  # sic

_PROSE_AUTHORS = ("austen", "bryant", "burgess", "carroll", "chesterton", "edgeworth", "melville")
_LANGUAGES = {"german": "de", "japanese": "ja", "korean": "ko"}

_TREEBANK = Package(
    "treebank",
    1.7,
    "sha256:9da92d76c3666cfb6cddeaed0f7e86b344cce0f0928a286d439e555f19c37399",
    ("combined/wsj_*.mrg",),
    "1d69e5c0e69b86432a2196349a78dd4c706a2a154a16ca176ffccd14daf21e2f",
)
_DEPENDENCY_TREEBANK = Package(
    "dependency_treebank",
    0.5,
    "sha256:0df483999f1391f32b141d6047d8ce19efd0a5a3e63ca019bfc4af8530f51fbd",
    ("wsj_*.dp",),
    "6dd6bbb8d12555d664248a1382dd62c5dc3bfdbb21708c3eed52ac3dd18d8aae",
)
_UNIVERSAL = Package(
    "universal_treebanks_v20",
    26,
    "md5:4acd3991768a727be019a8021fe376d2",
    tuple(f"std/{code}/{code}-universal-*.conll" for code in _LANGUAGES.values()),
    "24304985059a540651e5456f2fc7e9c5ac1ef0023996f6934a05d7f77e718e47",
)
_SINICA = Package(
    "sinica_treebank",
    0.9,
    "sha256:395958a28f06d92ce1de0f0cf1bb17dc4a5cc882d27487447252ad615641e9ba",
    ("parsed",),
    "1ecb1fe5d434bc3c65dd1c6f60e056007d99161596fd3eb994272d9aabbdab66",
)
_SMULTRON = Package(
    "smultron",
    0.17,
    "sha256:6748fb331f7b06dd529617590277414a8d3b65291f68367d8b04615cf621702c",
    ("smultron_de_*.xml",),
    "eeca45e77c6f1677c43faa1cbc9ca17426147b27f228af53e304fb36d1cfc247",
)
_GUTENBERG = Package(
    "gutenberg",
    4.3,
    "md5:48c9c8605cd70b0230687557ee543633",
    tuple(f"{author}-*.txt" for author in _PROSE_AUTHORS),
    "b26d47d9bda867bb1fe7570b3958d042bdc7cbd094709a4e222ede938a3e068a",
)
_BROWN = Package(
    "brown",
    3.3,
    "sha256:9b275f9b3b95d7bd66ccfb7cd259f445a13bbe5d1f4107aba09fd3e8364bafa6",
    ("c[a-r][0-9][0-9]",),
    "994783f9d567fa3857a9aac403956719ee1660236fe295dc7efc06ecb6dec464",
)

_CORPORA = [
    Corpus(
        "ptb-sample",
        "constituency",
        "Wall Street Journal sample of the Penn Treebank",
        "non-commercial use only; (c) LDC 1995",
        "Marcus, Santorini and Marcinkiewicz 1993",
        _TREEBANK,
        _wsj_split,
        folder="combined",
        dependencies="ptb-sample-dependencies",
        punctuation=PENN_PUNCTUATION,
    ),
    Corpus(
        "ptb-sample-dependencies",
        "dependency",
        "the same sentences, converted to dependencies",
        "non-commercial use only; (c) LDC 1995",
        "Marcus, Santorini and Marcinkiewicz 1993",
        _DEPENDENCY_TREEBANK,
        _wsj_split,
        punctuation=PENN_PUNCTUATION,
    ),
    Corpus(
        "sinica",
        "constituency",
        "sample of the Sinica Treebank of Chinese",
        "CC BY-NC-SA 2.5",
        "Chen, Tsai, Chen and Huang 1999",
        _SINICA,
        None,
        punctuation=frozenset(f"{mark}CATEGORY" for mark in _SINICA_MARKS),
    ),
    Corpus(
        "smultron",
        "constituency",
        "German part of the SMULTRON sample",
        "distributed by NLTK with permission; (c) Stockholm University 2007",
        "Gustafson-Čapková, Samuelsson and Volk",
        _SMULTRON,
        None,
        punctuation=frozenset({"$.", "$,", "$(", "--"}),  # -- is for markup such as <p>
    ),
    *(
        Corpus(
            f"{language}-dependencies",
            "dependency",
            f"{language.title()} part of the Universal Treebanks 2.0",
            "CC BY-NC-SA 3.0 US",
            "McDonald et al. 2013",
            _UNIVERSAL,
            split_by_name,
            folder=f"std/{code}",
            punctuation=frozenset({"."}),
            official_test=True,
        )
        for language, code in _LANGUAGES.items()
    ),
    Corpus(
        "gutenberg",
        "text",
        "eleven books of English prose",
        "public domain",
        "Project Gutenberg",
        _GUTENBERG,
        _gutenberg_split,
    ),
    Corpus(
        "brown",
        "text",
        "500 samples of American English of 1961",
        "non-commercial use only",
        "Francis and Kučera 1979",
        _BROWN,
        _brown_split,
    ),
    Corpus(
        "blimp",
        "task",
        "67,000 minimal pairs of English sentences",
        "CC BY 4.0",
        "Warstadt et al. 2020",
        Package(
            "blimp",
            30,
            "",
            blimp.FILES,
            "677163d018011269f02e8358dc2637a595cb31b6c30e9f9ed988ba4c46bf1b83",
            blimp.URL,
        ),
        None,
    ),
]
CATALOGUE = {corpus.name: corpus for corpus in _CORPORA}
