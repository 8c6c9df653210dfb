"""A run's report is one page with its figures inside, and the tables that span its notebooks."""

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
from treebias.presets.scales import Scale
from treebias.run.answers import answers
from treebias.run.claim_tables import claim_tables
from treebias.run.notebooks import Notebook
from treebias.run.opening import Answer
from treebias.show import tables

_PAPERS = {"pretraining": "Ju et al.", "branching": "Li et al."}
_TABLES = (
    "claims",
    "evidence",
    "fresh_vs_stored",
    "not_checked",
    "opening",
    "perplexity",
    "provenance",
    "tasks",
    "yardsticks",
)
_EVIDENCE_COLUMNS = ("claim", "scale", "ours", "low", "high", "jobs")
RUN_FILES = [
    "index.html",
    *(f"tables/{name}.{kind}" for name in _TABLES for kind in ("csv", "tex")),
]


class Execution(NamedTuple):
    notebook: Notebook
    seconds: float
    mismatch: str  # the message of its `lesson.check()`, if that failed


@dataclass
class Report:
    """A report is filled in as the run goes on, from what the notebooks write below `folder`."""

    scale: Scale
    folder: Path
    drift: list[pd.DataFrame] = field(default_factory=list)  # known even if no notebook ends
    executions: list[Execution] = field(default_factory=list)
    failure: TreebiasError | None = None
    page: Path = Path()

    @cached_property
    def pages(self) -> dict[Notebook, Page]:
        """Read what each notebook showed. One that failed early may have written nothing."""
        pages = {}
        for notebook, *_ in self.executions:
            file = page_file(self.folder, file_prefix(notebook.lesson_name))
            pages[notebook] = Page(**read_json(file, PAGE_FORMAT)) if file.exists() else Page()
        return pages

    @cached_property
    def shared(self) -> dict[str, pd.DataFrame]:
        """Gather the rows that the notebooks have added to each table of the whole run."""
        drift_rows = [row for table in self.drift for row in table.to_dict("records")]
        rows_by_table = {"fresh_vs_stored": drift_rows}
        for page in self.pages.values():
            for name, rows in page.shared.items():
                rows_by_table.setdefault(name, []).extend(rows)
        # Notebooks that share jobs report the same rows.
        return {
            name: pd.DataFrame(rows).drop_duplicates()
            for name, rows in rows_by_table.items()
            if rows
        }

    @property
    def _drift(self) -> pd.DataFrame:
        return self.shared.get("fresh_vs_stored", NO_DRIFT)

    @cached_property
    def outcome(self) -> tuple[bool | None, str]:
        """Tell whether the run reproduces the stored numbers, and give a sentence that says so."""
        is_reproduced, text = outcome(self._drift, self.shared.get("not_checked", NO_OMISSIONS))
        if is_reproduced is False:
            return False, text
        for execution in self.executions:
            if execution.mismatch:
                return False, execution.mismatch
        if self.failure:
            return False, "Not reproduced: the run failed."
        return is_reproduced, text

    @cached_property
    def answers(self) -> list[Answer]:
        return answers(self.pages)

    @property
    def users_result(self) -> str:
        """Give the user's own comparisons as text for the terminal, if the run has any."""
        return "\n\n".join(answer.as_text() for answer in self.answers if answer.is_users)

    def evidence(self) -> pd.DataFrame:
        """Tabulate each claim with its notebook, its jobs, and the commits of the stored ones."""
        stored_jobs = self.shared["provenance"].query("source == 'stored'")
        commit_of = dict(zip(stored_jobs.job, stored_jobs.commit, strict=True))
        rows = []
        for notebook, page in self.pages.items():
            for claim in page.shared.get("claims", []):
                commits = {commit_of.get(job, "") for job in claim["jobs"].split()} - {""}
                row = {"notebook": notebook.name}
                row |= {name: claim[name] for name in _EVIDENCE_COLUMNS}
                rows.append(row | {"commits": " ".join(sorted(commits))})
        return pd.DataFrame(rows)

    def files(self, hide: Callable[[Any], Any]) -> dict[str, str]:
        """Give the text of the page and of each table, by its path in the run's folder."""
        run_tables = dict(self.shared)
        if "claims" in run_tables and "provenance" in run_tables:
            run_tables["evidence"] = self.evidence()
        if "not_checked" in run_tables:
            run_tables["not_checked"] = not_checked(self._drift, run_tables["not_checked"])

        files = {"index.html": self._html(sorted(run_tables), hide)}
        for name, table in run_tables.items():
            if name == "claims":  # `evidence.csv` has its jobs
                table = table.drop(columns="jobs")
            files |= table_files(name, table)
        return files

    def _html(self, table_names: list[str], hide: Callable[[Any], Any]) -> str:
        environment = Environment(
            loader=PackageLoader("treebias.run", "."), autoescape=True, undefined=StrictUndefined
        )
        environment.filters["embedded"] = lambda file: _embedded(self.folder / file)
        is_reproduced, outcome_text = self.outcome
        jobs = self.shared.get("provenance")
        claims = claim_tables(self.pages, self.scale)
        return environment.get_template("report.html").render(
            version=__version__,
            date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            scale=self.scale,
            is_reproduced=is_reproduced,
            outcome=hide(outcome_text),
            failure=hide(str(self.failure or "")),
            answers=self.answers,
            claims=claims,
            further_claims=claims.get(OURS, []),
            titles={notebook.name: _title(notebook) for notebook in self.pages},
            sections=list(zip(self.executions, self.pages.values(), strict=True)),
            shared=table_names,
            provenance=None if jobs is None else _jobs_by_machine(jobs),
            settings=tables.as_html(settings_table(self.scale)),
        )


def _title(notebook: Notebook) -> str:
    """Put the paper before a notebook's title, since both papers have a section 3.1."""
    folder = notebook.name.partition("/")[0]
    if folder in _PAPERS and not notebook.is_beyond_the_papers:
        return f"{_PAPERS[folder]}, {notebook.title}"
    return notebook.title


def _jobs_by_machine(jobs: pd.DataFrame) -> str:
    """Sum up the provenance of all jobs as an HTML table, with a row for each kind of machine."""
    groups = jobs.groupby(["source", "machine", "device", "versions"], as_index=False)
    summary = groups.agg(
        jobs=("job", "size"), seconds=("seconds", "sum"), finished=("finished", "max")
    )
    summary["minutes"] = (summary.seconds / 60).round(1)
    summary["finished"] = summary.finished.str[:10]  # the date, without the time
    columns = ["source", "jobs", "minutes", "finished", "machine", "device", "versions"]
    return tables.as_html(summary[columns])


def _embedded(path: Path) -> str:
    """Give an image as a data URL, so that the page needs no other file."""
    kind = {".png": "image/png", ".svg": "image/svg+xml"}[path.suffix]
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
