"""How fast treebanks are read, beside NLTK and the conllu package, as ratios within one run.

    python tests/benchmarks/reading_speed.py [TREEBANK ...]

A treebank is a name from the catalogue, a file or a folder, in Penn brackets or ten CoNLL columns.
Bracket files are read as they are, and again with one tree on each line. Every reader goes from
the files to one tree after another, except `Tree.fromstring`, which is handed strings in memory.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import conllu
import nltk
from nltk.corpus.reader import BracketParseCorpusReader
from nltk.tokenize import SExprTokenizer

from treebias.core.trees import Tree
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.trees.treebank import Treebank

REPEATS = 3


def compare(title, files, baselines):
    """The best CPU time of each reader. They take turns, so a busy spell slows them all."""
    readers = {"ours": partial(Treebank, files), **baselines}
    times, counts = {name: [] for name in readers}, {}
    for _ in range(REPEATS):
        for name, read in readers.items():
            began = time.process_time()
            counts[name] = sum(1 for _ in read())
            times[name].append(time.process_time() - began)
    ours = min(times["ours"])
    print(f"{title}: {counts['ours']:,} trees in {ours:.2f} s")
    for name in baselines:
        theirs = min(times[name])
        differs = f", {counts[name]:,} trees" if counts[name] != counts["ours"] else ""
        print(f"  {theirs / ours:.2f} times as fast as {name} ({theirs:.2f} s{differs})")


def brackets(title, documents):
    """`documents` has the text of each tree of each file."""
    # NLTK refuses hard links and folders outside its data path, so both sides read copies.
    with TemporaryDirectory() as folder:
        nltk.data.path.append(folder)
        files = [Path(folder, f"{number}.mrg") for number in range(len(documents))]
        for file, trees in zip(files, documents, strict=True):
            file.write_text("\n".join(trees) + "\n", encoding="utf-8")
        reader = BracketParseCorpusReader(folder, [file.name for file in files])
        strings = [tree for trees in documents for tree in trees]
        baselines = {
            "NLTK's parsed_sents": reader.parsed_sents,
            "NLTK's Tree.fromstring": partial(map, nltk.Tree.fromstring, strings),
        }
        compare(title, files, baselines)


def parse_incr(files):
    for file in files:
        with file.open(encoding="utf-8") as lines:
            yield from conllu.parse_incr(lines)


def measure(source):
    documents, columns = [], []
    for file in read_treebank(source).files:
        if isinstance(next(iter(Treebank(file))), Tree):
            pieces = SExprTokenizer().tokenize(file.read_text(encoding="utf-8"))
            documents.append([piece for piece in pieces if piece.startswith("(")])
        else:
            columns.append(file)
    if documents:
        brackets(f"{source}, brackets as they are", documents)
        one_line = [[" ".join(tree.split()) for tree in trees] for trees in documents]
        brackets(f"{source}, a tree on each line", one_line)
    if columns:
        compare(f"{source}, CoNLL", columns, {"conllu's parse_incr": partial(parse_incr, columns)})


if __name__ == "__main__":
    for treebank in sys.argv[1:] or ["ptb-sample", "german-dependencies"]:
        measure(treebank)
