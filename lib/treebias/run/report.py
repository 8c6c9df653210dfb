"""A run's report: one page with its figures inside, and the tables that span its notebooks."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from treebias import __version__
from treebias.core.errors import TreebiasError
from treebias.engine.jobs.files import read_json
from treebias.engine.study.claims import OURS
from treebias.engine.study.drift import NO_DRIFT
from treebias.engine.study.outcome import NO_OMISSIONS, not_checked, outcome
from treebias.notebook.lesson import (
    PAGE_FORMAT,
    Page,
    file_prefix,
    page_file,
    settings_table,
    table_files,
)
from treebias.presets.scales import Scale, get_scale
from treebias.run.notebooks import Notebook
from treebias.show import tables

_PAPERS = {"pretraining": "Ju et al.", "branching": "Li et al."}
_LEADING = {
    "Ju et al.": [f"figures/pretraining_{n}_figure_4.png" for n in ("4.1", "4.2")],
    "Li et al.": [
        f"figures/branching_{n}.png" for n in ("3.2_own_f1", "3.3a_table_2", "3.3c_table_4")
    ],
}
_TABLES = (
    "claims",
    "evidence",
    "fresh_vs_stored",
    "not_checked",
    "perplexity",
    "provenance",
    "tasks",
    "yardsticks",
)
RUN_FILES = [
    "index.html",
    *(f"tables/{name}.{kind}" for name in _TABLES for kind in ("csv", "tex")),
]


class Execution(NamedTuple):
    notebook: Notebook
    seconds: float
    mismatch: str  # what its own check found, if that failed


@dataclass
class Report:
    """Filled in as the run goes on. Its notebooks write below `folder`."""

    scale: Scale
    folder: Path
    drift: list[pd.DataFrame] = field(default_factory=list)  # known even if no notebook ends
    executions: list[Execution] = field(default_factory=list)
    failure: TreebiasError | None = None
    page: Path = Path()

    @cached_property
    def pages(self) -> dict[Notebook, Page]:
        paths = {
            e.notebook: page_file(self.folder, file_prefix(e.notebook.lesson_name))
            for e in self.executions
        }
        return {
            n: Page(**read_json(p, PAGE_FORMAT) if p.exists() else {}) for n, p in paths.items()
        }

    @cached_property
    def shared(self) -> dict[str, pd.DataFrame]:
        rows = {"fresh_vs_stored": [row for own in self.drift for row in own.to_dict("records")]}
        for page in self.pages.values():
            for name, part in page.shared.items():
                rows.setdefault(name, []).extend(part)
        # Notebooks that share jobs report the same rows.
        return {name: pd.DataFrame(part).drop_duplicates() for name, part in rows.items() if part}

    @property
    def _drift(self) -> pd.DataFrame:
        return self.shared.get("fresh_vs_stored", NO_DRIFT)

    @cached_property
    def outcome(self) -> tuple[bool | None, str]:
        """Whether the run reproduces the stored numbers, and in words."""
        is_reproduced, text = outcome(self._drift, self.shared.get("not_checked", NO_OMISSIONS))
        others = [own.mismatch for own in self.executions if own.mismatch]
        others += ["Not reproduced: the run failed."] * bool(self.failure)
        if others and is_reproduced is not False:
            return False, others[0]
        return is_reproduced, text

    def evidence(self) -> pd.DataFrame:
        """For each claim: its notebook, its jobs, and the commits of those that are stored."""
        jobs = self.shared["provenance"].query("source == 'stored'")
        commits = dict(zip(jobs.job, jobs.commit, strict=True))
        rows = [
            {"notebook": notebook.name}
            | {name: row[name] for name in ("claim", "scale", "ours", "low", "high", "jobs")}
            | {
                "commits": " ".join(
                    sorted({commits.get(job, "") for job in row["jobs"].split()})
                ).strip()
            }
            for notebook, page in self.pages.items()
            for row in page.shared.get("claims", [])
        ]
        return pd.DataFrame(rows)

    def _pictures(self) -> dict[str, dict[str, str]]:
        """For each paper, the first of its leading figures that this run has made."""
        shown = {
            own["image"]: own
            for page in self.pages.values()
            for own in page.items
            if "image" in own
        }
        found = {
            paper: [shown[name] for name in names if name in shown]
            for paper, names in _LEADING.items()
        }
        return {paper: own[0] for paper, own in found.items() if own}

    def _by_scale(self, claims: pd.DataFrame) -> list[dict[str, Any]]:
        """A claim may be judged on models of two sizes, and one tally would count it twice."""
        names = claims.scale.str.partition(" ")[0].replace("", self.scale.name)
        return [
            _claims(rows.assign(claim=rows.claim.str.removesuffix(f", at {name}")))
            | {"scale": self.scale if name == self.scale.name else get_scale(str(name))}
            for name, rows in claims.groupby(names, sort=False)
        ]

    def files(self, hide: Callable[[Any], Any]) -> dict[str, str]:
        shared = dict(self.shared)
        if "claims" in shared and "provenance" in shared:
            shared["evidence"] = self.evidence()
        if "not_checked" in shared:
            shared["not_checked"] = not_checked(self._drift, shared["not_checked"])
        papers = dict(list(shared["claims"].groupby("paper"))) if "claims" in shared else {}
        ours = {
            notebook.title: [row for row in page.shared.get("claims", []) if row["paper"] == OURS]
            for notebook, page in self.pages.items()
        }
        environment = Environment(
            loader=PackageLoader("treebias.run", "."), autoescape=True, undefined=StrictUndefined
        )
        environment.filters["embedded"] = lambda file: _embedded(self.folder / file)
        html = environment.get_template("report.html").render(
            version=__version__,
            date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            scale=self.scale,
            is_reproduced=self.outcome[0],
            outcome=hide(self.outcome[1]),
            failure=hide(str(self.failure or "")),
            claims={paper: self._by_scale(rows) for paper, rows in papers.items() if paper != OURS},
            ours={title: _claims(pd.DataFrame(rows)) for title, rows in ours.items() if rows},
            titles={notebook.name: _title(notebook) for notebook in self.pages},
            sections=list(zip(self.executions, self.pages.values(), strict=True)),
            pictures=self._pictures(),
            shared=sorted(shared),
            provenance=_provenance(shared["provenance"]) if "provenance" in shared else None,
            settings=tables.as_html(settings_table(self.scale)),
        )
        files = {"index.html": html}
        for name, table in shared.items():
            if name == "claims":  # `evidence.csv` has its jobs
                table = table.drop(columns="jobs")
            files |= table_files(name, table)
        return files


def _claims(claims: pd.DataFrame) -> dict[str, Any]:
    bases = [
        f"{row.seeds} {row.source} seed{'s' * (row.seeds > 1)}" if row.seeds else ""
        for row in claims.itertuples()
    ]
    table, footnotes = tables.for_reading(claims)
    counted = table.verdict.mask(table.verdict.str.startswith("("), "behind a shut gate")
    return {
        "rows": table.assign(basis=bases, scale=list(claims.scale)).to_dict("records"),
        "tally": ", ".join(
            f"{n} {verdict}".replace("holds", "hold" + "s" * (n == 1))
            for verdict, n in counted.value_counts().items()
        ),
        "findings": [
            row for row in table.to_dict("records") if row["verdict"] in ("holds", "reversed")
        ],
        "footnotes": footnotes,
        "measure": claims.measure.mode()[0],
        "scales": "; ".join(filter(None, claims.scale.unique())),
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
    return tables.as_html(summary[columns])


def _embedded(path: Path) -> str:
    kind = {".png": "image/png", ".svg": "image/svg+xml"}[path.suffix]
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
