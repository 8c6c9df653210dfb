"""Fuzz a reader of users' files. It may give a result or an InputError, and must never hang.

    pip install --target /tmp/atheris atheris
    PYTHONPATH=/tmp/atheris python tests/fuzz/readers.py READER FOLDER -max_total_time=600

FOLDER keeps the corpus, and a file for each distinct fault. Further options are libFuzzer's.
"""

import gzip
import io
import json
import sys
import traceback
import zipfile
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["treebias"]):
    from treebias.branching.audit.predictions import read_predicted
    from treebias.branching.audit.sample import Sample
    from treebias.branching.user_trees import check_tree
    from treebias.core.errors import FormatError, InputError
    from treebias.core.trees import Tree
    from treebias.data.corpora.text import load_text
    from treebias.data.parsing.documents import MAX_CHARACTERS, find_sources, paragraphs
    from treebias.data.trees.treebank import Treebank
    from treebias.evaluation.glue import GLUE_TASKS
    from treebias.evaluation.items import READERS
    from treebias.evaluation.tasks import read_task

CASES = Path(__file__).parents[1] / "cases"
GOLD = b"(S (N a) (P (V b) (N c)) (. .)) (N d) (S (N e) (V f))"
TASKS = [*READERS, *GLUE_TASKS]
ITEM = {
    "sentence_good": "a", "sentence_bad": "b", "UID": "u", "field": "f", "Context1": "c",
    "Target1": "🦉", "Target2": "u", "Domain": "d", "input_prefix": "p ", "options": ["a", "b"],
    "numops": 0, "sentences": "a\tb", "ratio": 0.5, "sentence1": "é", "sentence2": "b", "label": 1,
    "property_phrase": "p", "prefix_acceptable": "a", "prefix_unacceptable": "b",
}  # fmt: skip
TIMES = """\
,item,word,prev_item,prev_word,RTfirstfix,RTfirstpass,RTgopast,RTrightbound,\
self_paced_reading_time,Subtlex_log10,length,context_length,prev_length,sentence
0,Owls,"hunt,",,,1.5,2,3,4,5e2,NA,4,1,4,"Owls hunt, mice"
1,,of,a,b,1,2,3,4,5,6,2,1,4,None of it
"""
TIGER = """<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE corpus SYSTEM "a.dtd">
<corpus><s id="s"><graph><terminals><t id="1" word="a" pos="N"/><t id="2" word="," pos="$,"/>
<t id="3" word="&amp;" pos="V"/><t id="4" pos="-NONE-"/><t id="5" word="c" pos="N"/></terminals>
<nonterminals><nt id="6" cat="NP"><edge idref="1"/><edge idref="5"/></nt>
<nt id="7" cat="S"><edge idref="6"/><edge idref="3"/><secedge idref="1"/></nt>
<nt id="8" cat="VROOT"><edge idref="7"/><edge idref="2"/></nt></nonterminals></graph></s></corpus>
"""
SINICA = "#1:1.[7] S(agent:NP(property:Nab:花|Head:Nab:貓)|Head:VA4[+ASP]:跑)#。(PERIODCATEGORY)\n"
PROSE = "owls hunt mice at night and sleep all\n" * 6 + "day.\n\nCafé.\r\n"


def treebank(data, folder):
    path = saved(folder / "trees", data)
    trees = list(Treebank(path))
    for tree in trees:
        assert all(tree.words) and len(tree.tags) == len(tree.words) > 0
        if isinstance(tree, Tree):
            assert tree.phrases[0] == ("ROOT", 0, len(tree.words))
            check_tree({phrase[1:] for phrase in tree.phrases}, len(tree.words))
        else:
            assert min(tree.depths) == 0
    if data.isascii() and b"\r" not in data and b"encoding" not in data:
        windows = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
        assert unrefused(Treebank(saved(path, windows))) == trees


def predicted(data, folder):
    gold = Sample(saved(folder / "gold", GOLD), None, False, None, needs_words=True)
    read_predicted(saved(folder / "trees", data), gold, reverse=False)


def tasks(data, folder):
    """The first byte chooses the task."""
    task = TASKS[data[0]] if data and data[0] < len(TASKS) else "reading"
    loaded = read_task(task, [saved(folder / f"{task}.valid.jsonl", data[1:])], None)
    assert loaded.items and loaded.digest
    json.dumps([item.content for item in loaded.items], ensure_ascii=False).encode()


def raw_text(data, folder):
    for paragraph in paragraphs(find_sources([saved(folder / "text", data)])):
        assert 0 < len(paragraph) <= MAX_CHARACTERS and paragraph == " ".join(paragraph.split())


def training_text(data, folder):
    path = saved(folder / ("text.zip" if data.startswith(b"PK") else "text"), data)
    for part in load_text([str(path)]).paragraphs.values():
        lines = list(part)
        assert lines and all(line == line.strip() != "" for line in lines)
        assert not any("\r" in line or "\n" in line for line in lines)


def saved(path, data):
    path.write_bytes(data)
    return path


def unrefused(items):
    try:
        return list(items)
    except InputError as error:
        raise AssertionError(error) from error


def cases(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(CASES.glob(pattern))]


def zipped(method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name in ("a.train", "é/b.dev", "c.test", "README"):
            archive.writestr(name, "a\nb\nc\n")
    return buffer.getvalue()


TARGETS = {
    "brackets": (treebank, cases("*.mrg", "*.trees")),
    "conll": (treebank, [*cases("*.conllu"), "a\tN\t2\nb\tV\t0\n\n#\t#\t0\n", "a\tN\t0\troot\n"]),
    "sinica": (treebank, [SINICA, f"# comment\n{SINICA}NP(head:Head:Nd:10:30)\n"]),
    "tiger": (treebank, [TIGER, TIGER.replace("ISO-8859-1", "UTF-16").encode("utf-16")]),
    "predicted": (
        predicted,
        [
            "(a (b c))\n(e f)\n",
            "(X a (X b c) .)\n(X d)\n(X e f)\n",
            "(S (N a) (P (V b) (N c)))\n(S (N e) (V f))\n",
            "a\tN\t2\nb\tV\t0\nc\tN\t2\n\ne\tN\t2\nf\tV\t0\n",
        ],
    ),
    "tasks": (tasks, [f"x{TIMES}", *(chr(i) + json.dumps(ITEM) for i in range(len(TASKS)))]),
    "raw-text": (raw_text, [PROSE, "Owls hunt. " * 1000]),
    "training-text": (training_text, [PROSE, *map(zipped, (0, 8, 12, 14))]),  # zip's methods
}


def main(name, place, *options):
    read, seeds = TARGETS[name]
    corpus = Path(place, name)
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = [seed if isinstance(seed, bytes) else seed.encode() for seed in seeds]
    for number, seed in enumerate([*seeds, gzip.compress(seeds[0], mtime=0)]):
        saved(corpus / f"seed-{number}", seed)

    def attempt(data):
        try:
            with redirect_stderr(io.StringIO()):
                read(data, Path(scratch))
        except FormatError as error:
            assert error.line >= 1 and error.file
        except InputError:
            pass
        except Exception as error:  # kept, so that one fault does not hide the others
            frame = traceback.extract_tb(error.__traceback__)[-1]
            fault = Path(place, f"fault-{name}-{type(error).__name__}-{frame.name}-{frame.lineno}")
            if not fault.exists():
                saved(fault, data)
                traceback.print_exc()

    with TemporaryDirectory() as scratch:
        limits = ["-timeout=20", "-print_final_stats=1", f"-artifact_prefix={place}/fault-{name}-"]
        atheris.Setup([sys.argv[0], str(corpus), *limits, *options], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
