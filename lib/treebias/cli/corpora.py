"""`treebias data`, `parse`, `read` and `encode` are the commands that work on corpora."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from treebias.cli.options import TREEBANK, Device, JobsDir, Sbatch, Slurm, Workers, place_jobs
from treebias.core.errors import InputError, unknown_name
from treebias.core.trees import Sentence, Tree
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.fetch import fetch, is_cached, local_copies
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.parsing.models import MEGABYTES, download_models, has_models
from treebias.data.trees.treebank import Treebank
from treebias.engine import limits
from treebias.engine.jobs.messages import aligned, note
from treebias.engine.jobs.paths import cache_dir

_BUNDLE_SCALES = ("laptop", "smoke")
# JSON allows these characters in a string, but many tools would end the line there.
_ESCAPED_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def data(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Fetch these.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Fetch the small treebanks and texts.")
    ] = False,
    bundle: Annotated[
        Path | None,
        Option(metavar="DIR", help="Gather corpora and trained models here, for a class."),
    ] = None,
    scale: Annotated[
        str | None, Option(help="Of the bundle's models: laptop (the default) or smoke.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Copy a bundle into the cache.")
    ] = None,
) -> None:
    """List the corpora, after fetching those named; or make a bundle, or take one in."""
    known = [*CATALOGUE, *RELEASES, wikipedia.NAME, "stanza"]
    names = names or []
    for name in names:
        if name not in known:
            raise unknown_name("corpus", name, known)
        if bundle and name not in CATALOGUE:
            raise InputError(
                f"a bundle cannot hold {name}. Leave it out, or choose from: {', '.join(CATALOGUE)}"
            )
    if scale and not bundle:
        raise InputError("--scale is the size of a bundle's models, so it goes with --bundle")
    if scale not in (None, *_BUNDLE_SCALES):
        raise unknown_name("scale for a bundle", scale, _BUNDLE_SCALES)
    if source:
        from treebias.classroom.bundle import take_bundle

        counts = take_bundle(source.expanduser())
        note(f"Took in {counts['corpora']} packages of corpora and {counts['jobs']} finished jobs.")
    if everything:
        for name, corpus in CATALOGUE.items():
            if corpus.kind != "task":
                _fetch(name)
    for name in names:
        _fetch(name)
    if bundle:
        from treebias.classroom.bundle import make_bundle
        from treebias.presets.scales import get_scale

        print(make_bundle(bundle.expanduser().absolute(), get_scale(scale or "laptop")))
        return
    print(aligned([("name", "kind", "download", "here", "licence"), *map(_row, names or known)]))
    note(f"Corpora are kept in {cache_dir() / 'corpora'}")


def _fetch(name: str) -> None:
    if name in CATALOGUE:
        fetch(CATALOGUE[name].package)
    elif name in RELEASES:
        RELEASES[name].fetch()
    elif name == wikipedia.NAME:
        next(wikipedia.articles())  # the first file; parsing fetches as many more as it reads
    else:
        download_models(None)


def _row(name: str) -> tuple[str, ...]:
    """Give a corpus's name, kind, size of download, whether it is here, and licence."""
    if corpus := CATALOGUE.get(name):
        package = corpus.package
        if is_cached(package):
            here = "yes"
        elif any(local_copies(package)):
            here = "unchecked"
        else:
            here = "no"
        return name, corpus.kind, f"{package.megabytes:g} MB", here, corpus.licence
    if release := RELEASES.get(name):
        here = "yes" if release.here() else "no"
        return name, release.kind, f"~{release.megabytes} MB", here, release.licence
    if name == wikipedia.NAME:
        files = wikipedia.files_here()
        here = f"{len(files)} files" if files else "no"
        return name, "text", f"~{wikipedia.MEGABYTES_PER_FILE} MB a file", here, wikipedia.LICENCE
    here = "yes" if has_models(None) else "no"
    return name, "models", f"~{MEGABYTES} MB", here, "Apache 2.0"


def parse(
    text: Annotated[
        list[str], Argument(metavar="TEXT...", help="Files, folders, or the name wikipedia.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the shards.")],
    models: Annotated[
        Path | None, Option(metavar="DIR", help="Stanza's models. Default: its own folder.")
    ] = None,
    words: Annotated[int | None, Option(min=1, help="Stop after so many words.")] = None,
    shard_words: Annotated[int, Option(min=1, help="Words of text in a shard.")] = 250_000,
    max_words: Annotated[int, Option(min=1, help="Drop longer sentences.")] = 100,
    filtered: Annotated[
        bool, Option("--filter/--no-filter", help="Keep only what the authors' filter keeps.")
    ] = False,
    workers: Workers = None,
    jobs: JobsDir = None,
    device: Device = None,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
) -> None:
    """Parse raw English with Stanza, into shards of bracketed and CoNLL-U trees."""
    from treebias.data.parsing.corpus import parse_text

    place_jobs(workers, jobs, device, slurm, sbatch)
    counts = parse_text(
        text,
        out,
        models,
        words=words,
        shard_words=shard_words,
        max_words=max_words,
        filtered=filtered,
    )
    print(aligned([(outcome, str(count)) for outcome, count in counts.items()]))


def read(treebank: Annotated[str, Argument(help=TREEBANK)]) -> None:
    """Print a JSON line for each sentence: its words, with spans or heads."""
    for tree in _sentences(read_treebank(treebank)):
        line: dict[str, object] = {"words": tree.words}
        if isinstance(tree, Tree):
            line["spans"] = tree.spans
            if tree.surface != tree.words:
                line["surface"] = tree.surface
        else:
            line["heads"] = tree.heads
        print(json.dumps(line, ensure_ascii=False).translate(_ESCAPED_LINE_ENDS))


def encode(
    encoding: Annotated[
        str, Option(metavar="NAME", help="An arm, such as arc or copying, or module:name.")
    ],
    treebank: Annotated[str | None, Argument(help=TREEBANK)] = None,
    seed: Annotated[int, Option(min=0, help="Fixes the ids.")] = 0,
    lines: Annotated[
        int | None, Option(min=1, help="Stop after so many. A generator then needs no treebank.")
    ] = None,
    length: Annotated[
        int, Option(min=1, max=limits.CONTEXT, help="Tokens in a generator's line.")
    ] = 512,
) -> None:
    """Print a line of ids for each sentence."""
    from treebias.core.sampling import random_for
    from treebias.core.shape_batches import STRUCTURE_VOCABULARY, draw_ids
    from treebias.pretraining.arms import find_encoding
    from treebias.pretraining.control_shapes import HU_DYCK, HU_IDS

    chosen = find_encoding(encoding)
    formalism = None if chosen.source == "generator" else chosen.source
    source = chosen.treebank if treebank is None else treebank
    sentences: Iterable[Any]
    if source is not None:  # a generator then makes a line for each of its sentences
        sentences = islice(_sentences(read_treebank(source, formalism)), lines)
    elif formalism:
        raise InputError(
            f"{chosen.name} encodes trees, so it needs a TREEBANK: a file, a folder, "
            "or a name from `treebias data`"
        )
    elif lines:
        sentences = repeat(None, lines)
    else:
        raise InputError(f"{chosen.name} needs a TREEBANK or --lines, to know how much to generate")

    rng = random_for(seed, "encode")
    vocabulary = HU_IDS if encoding == HU_DYCK else STRUCTURE_VOCABULARY
    labels: dict[str, int] = {}  # a label keeps its id from one line to the next
    for sentence in sentences:
        if formalism:
            shapes = chosen.encode([sentence], labels=labels)
        else:
            shapes = chosen.generate(1, length, rng, labels=labels)
        ids = draw_ids(shapes, rng, vocabulary, chosen.ids).tolist()
        print(" ".join(map(str, ids)))


def _sentences(treebank: Treebank) -> Iterator[Sentence]:
    """Yield a treebank's sentences, and then tell the user of anything that was left out."""
    yield from treebank
    if treebank.empty_trees:
        note(f"Trees skipped because they hold no word: {treebank.empty_trees}")
    if treebank.discontinuous_phrases:
        note(f"Phrases left out as discontinuous: {treebank.discontinuous_phrases}")
