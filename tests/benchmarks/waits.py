"""How long each command and each public function keeps its user waiting.

    python tests/benchmarks/waits.py [--large] [WORD ...]

Each is run in a new process, so its time includes the imports. The times are given in seconds, and
as ratios to starting Python and importing pandas in the same run. By default, this times the waits
that have an aim, and everything else on small inputs. `--large` adds large inputs and some training
at the smoke scale. With words, only the rows whose titles have one of them are timed.

The corpora must be in the cache, which is left as it is: the runs use a copy. A row marked "again"
repeats the one before it, and so finds whatever that has kept. CPU times are 0 on Windows.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import corpus_files
from treebias.data.corpora.treebanks import read_treebank
from treebias.engine.jobs.paths import cache_dir

sys.path.append(str(Path(__file__).parents[1]))
from tiny_stanza import tiny_models

FIRST_LINE_AIM = 2  # seconds
TINY_MODEL = Path(__file__).parents[1] / "field" / "pairs_model"


@dataclass(frozen=True)
class Wait:
    title: str
    arguments: list[str]  # of Python
    aim: float | None = None  # seconds
    status: int = 0
    is_command: bool = False  # then its first line is timed too


def command(line, aim=None, status=0):
    return Wait(f"treebias {line}", ["-m", "treebias", *shlex.split(line)], aim, status, True)


def function(code):
    return Wait(code or "import treebias.api", ["-c", f"from treebias.api import *\n{code}"])


def twice(wait):
    """Only the second time is held to the aim, since the first reads the corpora."""
    return [replace(wait, aim=None), replace(wait, title=f"{wait.title}, again")]


def with_aims():
    return [
        command("run --scale lapto", aim=1, status=2),
        command("run -p arms arcs", aim=1, status=2),
        *twice(command("run --scale paper --dry-run", aim=4)),
        *twice(command("run --only 4.1 -p recompute false --out run", aim=10)),
    ]


def on_inputs(size):
    """List the waits that depend on the size of a treebank, a text or a test set."""
    brackets, columns, text, pairs = (f"{size}.{end}" for end in ("mrg", "conllu", "txt", "csv"))
    dry_run = "run --only 4.1 --dry-run"
    shapes = f"[(arc_shape(t), depth_shape(t)) for t in read_treebank('{columns}')]"
    return [
        command(f"read {brackets}"),
        command(f"read {columns}"),
        command(f"encode {brackets} --encoding constituency"),
        command(f"encode {columns} --encoding depth"),
        command(f"audit {brackets} --parser mart"),
        command(f"evaluate model --pairs {pairs}"),
        *twice(command(f"{dry_run} -p text {text}")),
        *twice(command(f"{dry_run} -p constituency_treebank {brackets}")),
        function(f"[constituency_shape(t) for t in read_treebank('{brackets}')]"),
        function(shapes),
        function(f"[parse_tree(line) for line in open('{size}.lines', encoding='utf-8')]"),
        function(f"audit_all('{brackets}', ['dist', 'attnspan'])"),
    ]


def small():
    """List the other waits. `audit`, `evaluate` and `parse_text` are timed as their commands."""
    return [
        command("--help"),
        command("data"),
        command("lab --version"),
        command("store --scale lapto", status=2),  # anything more might change the clone
        command("parse prose.txt --out parsed --models stanza --words 300"),
        command("audit small.mrg --model model --model twin --layer 1 --sentences 20"),
        *on_inputs("small"),
        function(""),
        function("compare_pretraining().summary()"),
        function("read_runs('run')"),
        function("extract_trees('model', [['Owls', 'hunt', 'mice']], layer=1)"),
    ]


def large():
    return [
        *on_inputs("large"),
        command("encode --encoding nested --lines 20000"),
        command("parse prose.txt --out parsed-more --models stanza --words 10000"),
        command("run --scale workstation --dry-run"),
        command("run --only 4.1 --dry-run -p seeds 200"),
        *twice(command("run --only 4.1 --scale smoke --out smoke", aim=10)),
        function("extract_trees('model', [['Owls', 'hunt', 'mice']] * 5000, layer=1)"),
    ]


def write_inputs(folder, size, trees, words, pairs):
    """Write treebanks that repeat the Penn sample, and a text and pairs of its words at random."""
    sample = list(read_treebank("ptb-sample"))
    in_brackets = "".join(map(Path.read_text, corpus_files(CATALOGUE["ptb-sample"])))
    one_tree_each = ["(" + tree for tree in f"\n{in_brackets}".split("\n(")[1:]]
    chosen = [one_tree_each[number % len(one_tree_each)] for number in range(trees)]
    write(folder / f"{size}.mrg", chosen)
    write(folder / f"{size}.lines", (" ".join(tree.split()) for tree in chosen))

    dependencies = list(read_treebank("ptb-sample-dependencies"))
    rows = []
    for number in range(trees):
        tree = dependencies[number % len(dependencies)]
        for place, (word, head) in enumerate(zip(tree.words, tree.heads, strict=True), 1):
            rows.append(f"{place}\t{word}\t_\tX\tX\t_\t{head}\tdep\t_\t_")
        rows.append("")
    write(folder / f"{size}.conllu", rows)

    rng = np.random.default_rng(0)
    tokens = np.array([word for tree in sample for word in tree.words if word.isalpha()], object)
    write(folder / f"{size}.txt", map(" ".join, rng.choice(tokens, (words // 20, 20))))
    short = np.array([word for word in tokens if len(word) < 8], object)
    test_set = (f"{' '.join(row)},{' '.join(row[::-1])}s" for row in rng.choice(short, (pairs, 5)))
    write(folder / f"{size}.csv", ["good,bad", *test_set])
    write(folder / "prose.txt", (" ".join(tree.surface) for tree in sample))


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def cpu_of_children():
    times = os.times()
    return times.children_user + times.children_system


def measure(wait, folder):
    """Give the seconds until the first line and until the end, and those of CPU time."""
    settings = {
        "TREEBIAS_CACHE": str(folder / "cache"),
        "TREEBIAS_JOBS": str(folder / "jobs"),
        "TREEBIAS_DATA_SOURCE": "local",
        "HF_HUB_OFFLINE": "1",
    }
    began, cpu_before = time.perf_counter(), cpu_of_children()
    with subprocess.Popen(
        [sys.executable, *wait.arguments],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        output = process.stdout.readline()
        first_line = time.perf_counter() - began
        output += process.stdout.read()
    if process.returncode != wait.status:
        raise subprocess.CalledProcessError(process.returncode, wait.title, output)
    return first_line, time.perf_counter() - began, cpu_of_children() - cpu_before


def report(waits, folder):
    pandas = Wait("import pandas", ["-c", "import pandas"])
    reference = min(measure(pandas, folder)[1] for _ in range(3))
    print(f"Starting Python and importing pandas takes {reference:.2f} s. A ! marks a missed aim.")
    print(f"The aim for a first line is {FIRST_LINE_AIM} s.\n")
    print("first line     total    aim      CPU   ratio")
    failures = []
    for wait in waits:
        try:
            first_line, total, cpu = measure(wait, folder)
        except subprocess.CalledProcessError as error:
            failures.append(f"{error}\n{error.output[-500:].decode(errors='replace')}")
            continue
        first = beside_aim(first_line, FIRST_LINE_AIM) if wait.is_command else ""
        columns = f"{first:>10} {beside_aim(total, wait.aim):>9} {wait.aim or '':>6}"
        print(f"{columns} {cpu:8.1f} {total / reference:7.1f}  {wait.title}", flush=True)
    if failures:
        sys.exit("\n".join(failures))


def beside_aim(seconds, aim):
    mark = "!" if aim and seconds > aim else " "
    return f"{seconds:.1f}{mark}"


def main():
    is_large = "--large" in sys.argv
    words = [word for word in sys.argv[1:] if word != "--large"]
    waits = [*with_aims(), *small(), *(large() if is_large else [])]
    if words:
        waits = [wait for wait in waits if any(word in wait.title for word in words)]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for corpus in CATALOGUE.values():
            package = cache_dir() / "corpora" / corpus.package.name
            if package.exists():
                copy = folder / "cache" / "corpora" / package.name
                shutil.copytree(package, copy, dirs_exist_ok=True)
        for name in ("model", "twin"):
            shutil.copytree(TINY_MODEL, folder / name)
        shutil.copytree(tiny_models(), folder / "stanza")
        write_inputs(folder, "small", trees=300, words=20_000, pairs=100)
        if is_large:  # as large as the whole Penn Treebank, and as BabyLM's smaller track
            write_inputs(folder, "large", trees=50_000, words=10_000_000, pairs=20_000)
        report(waits, folder)


if __name__ == "__main__":
    main()
