"""`treebias run`: do the jobs, execute the notebooks, judge the numbers, and write the report."""

import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from treebias.core.errors import TreebiasError
from treebias.cost.outline import Outline
from treebias.cost.telling import cost_of, tell
from treebias.engine.jobs.deferred import prepare
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.local import side_by_side
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.origins import FORCE_SETTING
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.study.folder import FAILED, Folder
from treebias.engine.study.outcome import NotReproduced, outcome
from treebias.engine.study.store import Store
from treebias.engine.study.study import Study
from treebias.engine.study.sweep import ROWS
from treebias.notebook.lesson import file_patterns
from treebias.presets.tolerances import TABLES
from treebias.pretraining.left_out import LEFT_OUT_SETTING
from treebias.run.book import build_book
from treebias.run.notebooks import Notebook, NotebookError, environment, sendable
from treebias.run.outputs import report_plain_outputs
from treebias.run.plan import Plan
from treebias.run.report import RUN_FILES, Execution, Report
from treebias.show.privacy import path_hider

_NOTEBOOKS_AT_ONCE = 2  # each holds a gigabyte, and this may be a cluster's login node


def check_folder(plan: Plan) -> None:
    """Refuse the run's folder if it has someone else's file where the run would write."""
    patterns = [*RUN_FILES, "notebooks/index.html", "notebooks/glossary.html"]
    for notebook in plan.parameters:
        patterns += [f"notebooks/{notebook.name}.ipynb", f"notebooks/{notebook.name}.html"]
        patterns += file_patterns(notebook.lesson_name)
    Folder(plan.out).check(patterns, TABLES)


@contextmanager
def forced(force: bool) -> Iterator[None]:
    """Set up a run. With `force`, each job is done once more, whichever process asks for it."""
    settings = {FORCE_SETTING: uuid.uuid4().hex} if force else {}
    settings[LEFT_OUT_SETTING] = ""
    if not sys.stderr.isatty():
        settings["TQDM_MININTERVAL"] = "30"  # a kernel cannot tell that it writes to a log file
    try:
        with environment(settings):
            yield
    except KeyboardInterrupt:
        note("Interrupted. Finished jobs are kept, and the next run takes up the rest.")
        raise


def execute_run(plan: Plan) -> Report:
    """Write everything into a draft first, which enters the run's folder only when it is whole."""
    with tempfile.TemporaryDirectory(prefix="treebias-") as draft:
        report = _report(plan, Path(draft))
        _publish(report, plan)
    return report


def _report(plan: Plan, draft: Path) -> Report:
    """Do the jobs and execute the notebooks. A failure ends that, and goes into the report."""
    report = Report(plan.scale, draft)
    try:
        report.drift = [study.drift for study in do_jobs(plan)]
        # With broken code, a notebook that was only to read the store might train for hours.
        is_broken = any(outcome(drift)[0] is False for drift in report.drift)
        # Notebooks run side by side only if their jobs are done, or each would start workers.
        at_once = _NOTEBOOKS_AT_ONCE if plan.recompute else 1
        notebooks = plan.asked if is_broken else plan.parameters
        execute_notebooks(notebooks, draft, report.executions, at_once)
    except TreebiasError as error:
        report.failure = error
    return report


def do_jobs(plan: Plan) -> list[Study]:
    """Do the jobs of all notebooks together, so that no worker idles, and give their studies."""
    run = partial(run_jobs, origins=plan.origins)
    studies = plan.studies()
    tell(cost_of(studies))
    try:
        jobs = [job for study in studies for job in study.wanted]
        prepare(jobs)
    except JobError:  # in parsing or encoding, which need not hold up the jobs that have their data
        run(Outline(studies).ready_jobs())
        raise
    run(jobs)
    return studies


def execute_notebooks(
    parameters: Mapping[Notebook, dict[str, Any]], out: Path, done: list[Execution], at_once: int
) -> None:
    """Execute the notebooks, and add each to `done` as it ends. One that fails stops the rest."""
    calls = [
        partial(_execute, f"[{number}/{len(parameters)}]", notebook, parameters[notebook], out)
        for number, notebook in enumerate(parameters, 1)
    ]
    with closing(side_by_side(calls, at_once)) as outcomes:
        for execution, error in outcomes:
            done.append(execution)
            if error:
                raise error


def _execute(
    place: str, notebook: Notebook, parameters: dict[str, Any], out: Path
) -> tuple[Execution, NotebookError | None]:
    note(f"{place} {notebook.name}")
    if "out_dir" in notebook.defaults:
        parameters = parameters | {"out_dir": str(out)}
    began = time.monotonic()
    mismatch, failure = "", None
    try:
        notebook.execute(out / "notebooks" / f"{notebook.name}.ipynb", parameters)
    except NotReproduced as error:  # from its last cell, so it has shown all that it has
        mismatch = str(error)
    except NotebookError as error:
        failure = error
    return Execution(notebook, time.monotonic() - began, mismatch), failure


def _publish(report: Report, plan: Plan) -> None:
    """Move the draft into the run's folder, without the paths that are private to this machine."""
    draft = report.folder
    notebook_folders = [notebook.path.parent for notebook in plan.parameters]
    hide = path_hider(list(plan.parameters.values()), notebook_folders, draft, plan.out)
    executed = {}
    for notebook, *_ in report.executions:
        path = draft / "notebooks" / f"{notebook.name}.ipynb"
        if path.exists():
            executed[notebook] = sendable(path, plan.parameters[notebook], hide)
            report_plain_outputs(executed[notebook], notebook, draft)

    files: dict[str, bytes | str] = {
        path.relative_to(draft).as_posix(): path.read_bytes()
        for pattern in ("figures/*", "tables/*", f"{ROWS}/*/*")
        for path in draft.glob(pattern)
    }
    files |= {f"notebooks/{notebook.name}.ipynb": text for notebook, text in executed.items()}
    try:
        pages = build_book(executed, has_report=True) if executed else {}
        files |= {f"notebooks/{name}": content for name, content in pages.items()}
    except TreebiasError as error:  # the results matter more than their pages
        note(str(error))
    files |= report.files(hide)

    folder = plan.out / FAILED if report.failure else plan.out
    Folder(folder).publish(files, Store(draft / "results").records)
    report.page = folder / "index.html"
