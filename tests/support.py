"""Several test files share these helpers."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import nbformat
from hypothesis import strategies as st

from treebias.branching.languages import Language
from treebias.core.trees import DependencyTree
from treebias.data.corpora.text import load_text
from treebias.data.models.saving import save_model
from treebias.data.trees.treebank import Treebank
from treebias.engine.jobs.job import Record, with_ancestors
from treebias.engine.study.study import Study

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
TREEBIAS = [sys.executable, "-m", "treebias"]


def run(command, cwd=None, **settings):
    """Run a program to its end, with the `settings` as further environment variables."""
    return subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in settings.items()},
        capture_output=True,
        encoding="utf-8",
        timeout=1200,
    )


def treebias(*arguments, **options):
    return run([*TREEBIAS, *arguments], **options)


def copy_project(folder):
    for part in ("lib", "notebooks", "data", "figures"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / "conftest.py", folder)
    return folder


def write_notebook(project, name, parameters, experiment, *cells):
    """Write a notebook with a cell of parameters, a cell tagged `experiment`, and further cells."""
    tagged = [(parameters, ["parameters"]), (experiment, ["experiment"])]
    tagged += [(source, []) for source in cells]
    cells = [nbformat.v4.new_code_cell(source, metadata={"tags": tags}) for source, tags in tagged]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(f"# {name}"), *cells])
    notebook.metadata.kernelspec = kernel
    (project / "notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, project / "notebooks" / f"{name}.ipynb")


def contents(out):
    """Read each file in a run's folder, apart from hidden files and earlier runs."""
    names = (path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())
    shown = (name for name in names if not name.startswith("earlier/") and "/." not in f"/{name}")
    return {name: (out / name).read_text("utf-8", "replace") for name in shown}


def earlier_folders(out):
    return sorted(folder for folder in out.glob("earlier/*") if contents(folder))


def read_text(folder, text, name="treebank"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(Treebank(path))


def listed(*sources):
    """Load a text from these sources, and list the paragraphs of each split."""
    text = load_text([source if isinstance(source, dict) else str(source) for source in sources])
    return {split: list(paragraphs) for split, paragraphs in text.paragraphs.items()}


def zipped(files):
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def conllu(*heads):
    rows = (f"{i}\tw{i}\t_\tX\t_\t_\t{head}\t_\t_\t_\n" for i, head in enumerate(heads, 1))
    return "".join(rows) + "\n"


def with_heads(heads):
    return DependencyTree(("w",) * len(heads), tuple(heads))


def is_paired(shapes):
    """Tell whether no symbol comes more than twice, as with brackets but not with depths."""
    return all(max(Counter(shape.tolist()).values(), default=0) <= 2 for shape in shapes)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


# A bare tree: a word is [], and a phrase is the list of its children.
bare_trees = st.recursive(st.just([]), lambda inner: st.lists(inner, min_size=1, max_size=4))


def bracketed(bare):
    return f"(P {' '.join(map(bracketed, bare))})" if bare else "(W w)"


@st.composite
def dependency_trees(draw):
    """Draw any tree, crossing or not. Each word takes its head among those placed before it."""
    order = draw(st.permutations(range(1, draw(st.integers(1, 10)) + 1)))
    heads = {word: draw(st.sampled_from(order[:i] or [0])) for i, word in enumerate(order)}
    return with_heads([heads[word] for word in sorted(heads)])


def reference(name):
    """Read the numbers that the papers' original programs gave."""
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text("utf-8"))


@cache
def english():
    return Language.load("English", "ptb-sample")


WORDS = "the box holds owls mice cats dogs hunt sing"


def tiny_model(folder, flat=False):
    """Save an untrained GPT-2 with a token for each of the WORDS. A flat one prefers no token."""
    from treebias.core import decoder
    from treebias.core.settings import Architecture
    from treebias.core.text import train_tokenizer

    tokenizer = train_tokenizer([*WORDS.split(), f" {WORDS}"] * 5, 400)
    model = decoder.new_model(Architecture(1, 32, 2, 16, 0.0), tokenizer.get_vocab_size(), 0)
    model.lm_head.weight.data *= 0 if flat else 10
    save_model(model, tokenizer, folder)
    return folder


def made_up(experiment, tables_of, seeds=(0, 1, 2), bigram=1e9):
    """Make a study in which nothing runs. Each job gave `tables_of(job)`, as if it were stored.

    Unless it says otherwise, the models have learned their structure, and beat the `bigram`.
    """
    row = {"model": "bigram", "tokens": 1, "perplexity": bigram}
    usual = {
        "yardstick": {
            "yardsticks": [row | {"split": split} for split in ("test", "whole validation")]
        },
        "pretrain": {
            "closing": [{"distance": 2, "tokens": 1, "correct": 1}],
            "structure": [{"split": "test", "loss": 0, "bound": 0}],
        },
    }
    study = Study(experiment, seeds)
    jobs = with_ancestors(job for seed in seeds for _, job in study.jobs(seed))
    study.stored = {
        job.key: Record(job.labels, {}, {}, usual.get(job.kind, {}) | tables_of(job))
        for job in jobs
    }
    for job in jobs:
        if job.kind == "shapes":
            study.stored[job.key] = Record(job.labels, {}, {}, real_shape_rules(job))
    return study


_SHAPE_RULES = {}


def real_shape_rules(job):
    """Do a job that measures shapes, once for all the tests that need its row."""
    if job.key not in _SHAPE_RULES:
        _SHAPE_RULES[job.key] = job.function(None, **job.settings, **job.data)
    return _SHAPE_RULES[job.key]


def released(scale):
    """Read the changelog's overrides, which bring back a preset of the first release."""
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    return json.loads(re.search(f" {scale} -p overrides '(.*?)'", changelog, re.S)[1])
