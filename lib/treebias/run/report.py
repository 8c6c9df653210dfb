"""A run's report: one page with its figures inside, and the tables that span its notebooks."""

import base64
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from treebias import __version__
from treebias.jobs.files import write_text
from treebias.run.notebooks import Notebook
from treebias.show import formats, tables
from treebias.show.manifest import Manifest, file_prefix
from treebias.study.claims import OURS
from treebias.study.scales import Scale

_PAPERS = {"pretraining": "Ju et al.", "branching": "Li et al."}


@dataclass(frozen=True)
class Execution:
    notebook: Notebook
    parameters: dict[str, Any]
    seconds: float


def write_report(
    out: Path, scale: Scale, executions: list[Execution], failure: Exception | None
) -> Path:
    manifests = [Manifest.load(out, file_prefix(e.notebook.name)) for e in executions]
    shared = _shared_tables(manifests)
    files = [f for name in shared for f in formats.write_table(shared[name], out / "tables", name)]
    page = out / "index.html"
    Manifest(files=[f.relative_to(out).as_posix() for f in [*files, page]]).save(out, "report")

    claims = shared["claims"].groupby("paper") if "claims" in shared else []
    ours = {
        e.notebook.title: [row for row in own.shared.get("claims", []) if row["paper"] == OURS]
        for e, own in zip(executions, manifests, strict=True)
    }
    environment = Environment(
        loader=PackageLoader("treebias.run", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["embedded"] = lambda file: _embedded(out / file)
    html = environment.get_template("report.html").render(
        version=__version__,
        date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        scale=scale,
        failure=failure,
        claims={paper: _claims(rows) for paper, rows in claims if paper != OURS},
        ours={title: _claims(pd.DataFrame(rows)) for title, rows in ours.items() if rows},
        titles={e.notebook.name: _title(e.notebook) for e in executions},
        # Results first: a colleague may not read on to the notebooks that prepare them.
        sections=sorted(
            zip(executions, manifests, strict=True), key=lambda s: "claims" not in s[1].shared
        ),
        shared=sorted(shared),
        provenance=_provenance(shared["provenance"]) if "provenance" in shared else None,
        settings=formats.as_html(tables.settings(scale)),
    )
    write_text(page, html)
    return page


def _shared_tables(manifests: list[Manifest]) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[dict[str, Any]]] = {}
    for manifest in manifests:
        for name, part in manifest.shared.items():
            rows.setdefault(name, []).extend(part)
    # Notebooks that share jobs report the same rows.
    return {name: pd.DataFrame(part).drop_duplicates() for name, part in rows.items()}


def _claims(claims: pd.DataFrame) -> dict[str, Any]:
    bases = [
        f"{row.seeds} {row.source} seed{'s' * (row.seeds > 1)}" if row.seeds else ""
        for row in claims.itertuples()
    ]
    rows = tables.claims(claims).assign(basis=bases, scale=claims.scale)
    return {
        "rows": rows.to_dict("records"),
        "tally": tables.verdicts(claims),
        "footnotes": tables.footnotes(claims),
        "measure": claims.measure.mode()[0],
        "scales": "; ".join(filter(None, dict.fromkeys(claims.scale))),
    }


def _title(notebook: Notebook) -> str:
    """With its paper, since both have a section 3.1."""
    paper = not notebook.is_beyond_the_papers and _PAPERS.get(notebook.name.partition("/")[0])
    return f"{paper}, {notebook.title}" if paper else notebook.title


def _provenance(jobs: pd.DataFrame) -> str:
    groups = jobs.groupby(["source", "machine", "device", "versions"])
    summary = groups.agg(jobs=("job", "size"), minutes=("seconds", "sum"), last=("finished", "max"))
    summary = summary.assign(minutes=(summary.minutes / 60).round(1), last=summary["last"].str[:10])
    summary = summary.reset_index().rename(columns={"last": "finished"})
    columns = ["source", "jobs", "minutes", "finished", "machine", "device", "versions"]
    return formats.as_html(summary[columns])


def _embedded(path: Path) -> str:
    kind = {".png": "image/png", ".svg": "image/svg+xml"}[path.suffix]
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
