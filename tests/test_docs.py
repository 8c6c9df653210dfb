"""The docs' figures are the stored ones, and their links lead somewhere."""

import re

import pandas as pd
import pytest

from support import ROOT
from treebias.api import compare_pretraining
from treebias.engine.study.store import stored_at
from treebias.presets import tolerances
from treebias.presets.scales import SCALES
from treebias.run.notebooks import find_notebooks
from treebias.show.tables import interval_text


@pytest.fixture(autouse=True)
def nothing_trains(monkeypatch):
    monkeypatch.delattr("treebias.engine.study.study.run_jobs")


def change(comparison, *pair):
    return interval_text(*comparison.differences([pair]).iloc[0, 2:], "%", 1)


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_readme_gives_the_stored_results():
    rows = {}
    for scale in ("laptop", "short-context"):
        comparison = compare_pretraining(scale=scale)
        rows.setdefault("Pretraining", []).append(f"`{scale}`, {len(comparison.seeds)} seeds")
        for arm, perplexity, *_ in comparison.summary().itertuples(index=False):
            against = "" if arm == "none" else ", " + change(comparison, arm, "none")
            rows.setdefault(f"`{arm}`", []).append(f"{perplexity:.1f}{against}")
        for model, _, perplexity in comparison.yardsticks()[:2].itertuples(index=False):
            rows.setdefault(f"a {model} on the same tokens", []).append(f"{perplexity:.1f}")
    table = [f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()]
    assert "\n".join([table[0], "|---|---|---|", *table[1:]]) in page("README.md")


def test_each_other_interval_in_the_readme_leads_to_its_notebook_rows_and_commits():
    """nbval holds the notebooks to the store, and this holds `evidence.csv` to both."""
    records = stored_at(SCALES["smoke"]) | stored_at(SCALES["short-context"])
    notebooks = {own.name: own.path.read_text("utf-8") for own in find_notebooks()}
    traced = {}
    for row in pd.read_csv(ROOT / "data" / "results" / "evidence.csv").dropna().itertuples():
        texts = {interval_text(row.ours, row.low, row.high, *how) for how in (("%", 1), ("", 2))}
        assert any(text in notebooks[row.notebook] for text in texts), row.claim
        commits = {records[key].provenance["commit"] for key in row.jobs.split()}
        assert commits == set(row.commits.split())
        traced |= dict.fromkeys(texts, row.notebook)
    section = page("README.md").split("## Findings: branching bias")[1].split("\n## ")[0]
    shown = re.findall(r"[+-][\d.]+%? \(.*?\)", section)
    assert len(shown) >= 7
    assert all(f"](notebooks/{traced[text]}.ipynb)" in section for text in shown)


def test_the_readme_gives_the_published_gaps():
    evidence = page("README.md").split("## Findings: branching bias")[1]
    shown = re.findall(r"^\| [^|]+ \| ([+-].*) \| (.*) \|", evidence, re.MULTILINE)
    notebooks = "".join(own.path.read_text("utf-8") for own in find_notebooks(["branching"]))
    assert len(shown) == 8
    for ours, published in shown:
        assert re.search(f"{re.escape(ours)} +{re.escape(published)}", notebooks)


def test_the_manual_states_each_tolerance():
    used = {own for _, columns in tolerances.TABLES.values() for own in columns.values()}
    for own in (used | {tolerances._CURVE, tolerances._EXACT, tolerances._FIT}) - {tolerances.FREE}:
        cells = "".join(rf" {limit:g} \(.*?\) \|" for limit in own[2:])
        assert re.search(rf"\| {own.kind}[^|]*\|{cells}", page("docs/storage.md")), own.kind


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
    index = page("notebooks/00_start_here.ipynb")
    assert all(f"({notebook.name}.ipynb)" in index for notebook in find_notebooks()[1:])
    for path in ROOT.glob("data/results/*/*.csv"):
        assert f"`{path.name}`" in page("docs/storage.md")
