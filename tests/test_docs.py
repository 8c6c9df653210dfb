"""The docs' figures are the stored ones, and their links lead somewhere."""

import re

import pandas as pd

from support import ROOT, english
from treebias.api import compare_pretraining
from treebias.beyond import learning
from treebias.beyond.direction import DirectionGrid, Directions
from treebias.branching import model_tables, tables
from treebias.branching.chance_jobs import by_chance
from treebias.branching.grid import MODELS, ModelGrid
from treebias.branching.scoring import Scoring
from treebias.pretraining.controls import Controls
from treebias.pretraining.grid import Grid
from treebias.pretraining.questions import questions_at
from treebias.run.notebooks import find_notebooks
from treebias.show.tables import interval_text, points_text
from treebias.study.scales import get_scale


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_readme_gives_the_stored_results():
    comparison = compare_pretraining()
    for arm, perplexity, *_ in comparison.summary().itertuples(index=False):
        change = "" if arm == "none" else interval_text(*comparison.change(arm, "none")) + " "
        assert f"| `{arm}` | {perplexity:.1f} | {change}|" in page("README.md")
    for pair in [("arc", "constituency"), ("constituency", "nested")]:
        assert interval_text(*comparison.change(*pair)) in page("README.md")


def test_the_readme_gives_the_stored_verdicts_of_our_own_experiments(monkeypatch):
    monkeypatch.delattr("treebias.study.results.run_jobs")  # so all must be stored
    stored = set()
    for scale in map(get_scale, ("laptop", "workstation")):
        questions = questions_at(scale) if scale.name == "laptop" else learning.QUESTIONS
        controls = Controls.of(Grid(scale), questions, None, recompute=False)
        both = DirectionGrid(Grid(scale), ModelGrid(scale, "ptb-sample"))
        directions = Directions.of(both, Scoring(), None, recompute=False)
        claims = pd.concat([*map(controls.claims, questions), directions.claims()])
        assert set(claims.seeds) == {3}
        for row in claims.itertuples():
            stored |= {text(row.ours, row.low, row.high) for text in (interval_text, points_text)}
    section = page("README.md").split("## Findings: what the gain")[1].split("\n## ")[0]
    shown = re.findall(r"[+-][\d.]+%? \(.*?\)", section)
    assert len(shown) > 8
    assert set(shown) <= stored
    assert set(learning.learned(controls).verdict) == {"holds"}
    shares = [controls.far_accuracy(run) for run in learning.SEARCHED]
    assert "{:.0f}% and {:.0f}%".format(*shares) in section


def test_the_readme_gives_the_stored_gaps():
    scale, scoring = get_scale("laptop"), Scoring()
    grid = ModelGrid(scale, "ptb-sample")
    models = [(model, "hidden-dist") for model in MODELS]
    parts = [
        model_tables.over_seeds(
            model_tables.trained(grid.study(grid.extraction_jobs, None, False), scoring, models)
        )
    ]
    for factor, table in (("parsers", "li_table2"), ("features", "li_table3")):
        parts.append(
            tables.chance(by_chance(factor, [english()], scale, scoring), table, "independent")
        )
    lines = [
        f"| {row.name} | {points_text(row.gap, row.low, row.high)} | {row.published:+.2f} |"
        for part in parts
        for row in part.itertuples()
    ]
    shown = re.findall(r"^\| [^`|]+ \| [+-].*", page("README.md"), re.MULTILINE)
    assert len(shown) == 7
    assert set(shown) <= set(lines)


def test_the_table_of_contexts_and_warm_ups_gives_the_stored_results():
    short = {"context": 64, "structure_batch": 16, "text_batch": 16}
    columns = [compare_pretraining(overrides=o) for o in ({}, short, short | {"text_warmup": 0.05})]
    assert {(own.source, len(own.seeds)) for own in columns} == {("stored", 5)}
    for rows in zip(*(own.summary().itertuples(index=False) for own in columns), strict=True):
        cells = " | ".join(f"{mean:.0f} ({low:.0f} to {high:.0f})" for _, mean, low, high in rows)
        assert f"| `{rows[0].condition}` | {cells} |" in page("docs/pretraining.md")
    for pair in [("arc", "constituency"), ("constituency", "nested")]:
        cells = " | ".join(interval_text(*own.change(*pair)) for own in columns)
        assert f"| `{pair[0]}` against `{pair[1]}` | {cells} |" in page("docs/pretraining.md")


def test_links_lead_to_files_and_headings():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/**/README.md")]
    for path in pages:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
            target = path.parent / file if file else path
            assert target.exists(), f"{path}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", page(target).lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
                assert anchor in anchors, f"{path}: {file}#{anchor}"


def test_the_manual_lists_every_page_notebook_and_stored_table():
    assert all(f"](docs/{path.name})" in page("README.md") for path in ROOT.glob("docs/*.md"))
    index = page("docs/notebooks.md")
    assert all(f"/{notebook.name}.ipynb)" in index for notebook in find_notebooks())
    for path in ROOT.glob("data/results/*/*.csv"):
        assert f"`{path.stem}`" in index
        assert f"`{path.name}`" in page("docs/storage.md")
