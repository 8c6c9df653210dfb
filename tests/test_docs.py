"""The docs' figures are the stored ones, and their links lead somewhere."""

import re

import pandas as pd

from support import ROOT
from treebias.engine.study.store import stored_at
from treebias.presets import tolerances
from treebias.presets.scales import SCALES
from treebias.run.notebooks import find_notebooks
from treebias.show.tables import interval_text


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def has_line_with(file, name, values):
    """Tell whether some line of the file has the name, and these values in this order."""
    in_order = ".*".join(rf"(?<![\d.]){re.escape(value)}(?!\.?\d)" for value in values)
    return any(name in line and re.search(in_order, line) for line in page(file).splitlines())


def test_each_interval_in_the_readme_leads_to_its_notebook_rows_and_commits():
    """nbval holds the notebooks to the store, and this holds `evidence.csv` to both."""
    records = {key: record for scale in SCALES.values() for key, record in stored_at(scale).items()}
    notebooks = {book.name: page(book.path) for book in find_notebooks()}
    traced = {}
    for row in pd.read_csv(ROOT / "data" / "results" / "evidence.csv").dropna().itertuples():
        texts = {interval_text(row.ours, row.low, row.high, *how) for how in (("%", 1), ("", 2))}
        assert any(text in notebooks[row.notebook] for text in texts), row.claim
        commits = {records[key].provenance["commit"] for key in row.jobs.split()}
        assert commits == set(row.commits.split())
        traced |= dict.fromkeys(texts, row.notebook)
    section = page("README.md").split("## Findings", 1)[1].split("## Limits")[0]
    shown = re.findall(r"[+-][\d.]+%? \(.*?\)", section)
    assert len(shown) >= 10
    assert all(f"](notebooks/{traced[text]}.ipynb)" in section for text in shown)


def test_the_readme_gives_the_published_gaps():
    evidence = page("README.md").split("## Findings: branching bias")[1]
    shown = re.findall(r"^\| [^|]+ \| ([+-].*) \| (.*) \|", evidence, re.MULTILINE)
    notebooks = "".join(page(notebook.path) for notebook in find_notebooks(["branching"]))
    assert len(shown) == 8
    for ours, published in shown:
        assert re.search(f"{re.escape(ours)} +{re.escape(published)}", notebooks)


def test_the_manual_states_each_tolerance():
    used = {tolerances._CURVE, tolerances._EXACT, tolerances._FIT}
    for _, columns in tolerances.TABLES.values():
        used.update(columns.values())
    for kind, _, *limits in used - {tolerances.FREE}:
        assert has_line_with("docs/storage.md", kind, [f"{limit:g}" for limit in limits]), kind


def test_links_lead_to_files_and_headings():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/**/README.md")]
    for path in pages:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
            target = path.parent / file if file else path
            assert target.exists(), f"{path}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", page(target).lower(), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
                ]
                assert anchor in anchors, f"{path}: {file}#{anchor}"


def test_the_manual_lists_every_page_notebook_and_stored_table():
    assert all(f"](docs/{path.name})" in page("README.md") for path in ROOT.glob("docs/*.md"))
    index = page("notebooks/00_start_here.ipynb")
    assert all(f"({notebook.name}.ipynb)" in index for notebook in find_notebooks()[1:])
    for path in ROOT.glob("data/results/*/*.csv"):
        assert f"`{path.name}`" in page("docs/storage.md")
