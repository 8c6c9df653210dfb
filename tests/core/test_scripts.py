"""The manual's scripts need only the core, and give the numbers that the jobs give."""

import ast
import re

import pytest

from support import ROOT, english
from treebias.api import compare_pretraining, read_treebank
from treebias.branching.grid import ModelGrid
from treebias.branching.languages import Language
from treebias.core.scoring import Gap, Scoring
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import get_scale

PAGE = (ROOT / "docs" / "core.md").read_text(encoding="utf-8")
SCRIPTS = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def function_from_the_manual(name):
    (script,) = (script for script in SCRIPTS if f"def {name}(" in script)
    modules = [node.module for node in ast.parse(script).body if isinstance(node, ast.ImportFrom)]
    assert all(module.startswith("treebias.core.") for module in modules)
    names = {}
    exec(script, names)
    return names[name]


def bracketed(tree):
    opening, closing = [""] * len(tree.words), [""] * len(tree.words)
    for label, start, end in tree.phrases:
        opening[start] += f"({label} "
        closing[end - 1] += ")"
    leaves = zip(opening, tree.tags, tree.words, closing, strict=True)
    return " ".join(f"{before}({tag} {word}){after}" for before, tag, word, after in leaves)


def test_one_arm_ends_with_the_perplexity_of_the_job(tmp_path):
    sample = english().gold.trees
    parts = {"train": sample[:400], "validation": sample[400:440], "test": sample[440:480]}
    text = {split: [" ".join(tree.words) for tree in trees] for split, trees in parts.items()}
    tree_files = {split: tmp_path / f"{split}.mrg" for split in parts}
    text_files = {split: tmp_path / f"{split}.txt" for split in parts}
    for split, trees in parts.items():
        tree_files[split].write_text("\n".join(map(bracketed, trees)), encoding="utf-8")
        text_files[split].write_text("\n".join(text[split]), encoding="utf-8")

    overrides = {"constituency_treebank": tree_files, "text": text_files, "evaluations": 1}
    overrides |= {"structure_steps": 12, "text_steps": 12}
    job = compare_pretraining("constituency", baselines=[], overrides=overrides, seeds=[3])

    trees = {split: list(read_treebank(file)) for split, file in tree_files.items()}
    by_script = function_from_the_manual("run_arm")(trees, text, steps=12, seed=3)
    assert [by_script] == pytest.approx(job.test_perplexity("constituency"), rel=1e-5)


def test_the_gap_and_its_interval_are_those_of_the_job(tmp_path):
    branching_gap = function_from_the_manual("branching_gap")
    trees = list(read_treebank("ptb-sample"))[:500]
    grid = ModelGrid(get_scale("smoke", {"random_seeds": 2}), "ptb-sample")
    job = grid.chance_job("parsers", Language.of("English", trees, source="ptb-sample"), Scoring())
    rows = Workspace(tmp_path, job).run().tables["chance"]
    by_parser = {row["name"]: row for row in rows if row["draws"] == "independent"}

    for parser in ("mart", "dist"):
        of_job = [by_parser[parser][name] for name in Gap._fields]
        assert branching_gap(trees, parser, seeds=2) == pytest.approx(of_job, abs=1e-4)
    assert by_parser["mart"]["low"] > 5
