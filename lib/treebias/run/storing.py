"""`treebias store` and `--update`: adding results to the store, and refreshing the notebooks."""

import shutil
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from treebias.errors import InputError, unknown_name
from treebias.jobs.files import write_text
from treebias.jobs.job import Job, Record
from treebias.jobs.paths import is_checkout, project_dir
from treebias.jobs.scheduler import run_jobs, survey
from treebias.run.notebooks import commit_outputs, find_notebooks
from treebias.run.plan import Plan
from treebias.run.report import Report
from treebias.run.runner import execute_notebooks
from treebias.show.tables import as_csv
from treebias.study.scales import get_scale
from treebias.study.store import Store, own_records, stored_at
from treebias.study.study import CHEAP_SCALES


def store_jobs(plan: Plan, conditions: Collection[str] = (), force: bool = False) -> int:
    """Run the jobs that the store lacks, or with `force` all, and merge each as soon as it is done.

    Without `seeds`, those are the seeds that the scale stores. Returns the count of new results.
    """
    store, stored, added = _store(plan.scale.name), stored_at(plan.scale.name), 0
    jobs = [job for job in _jobs(plan, conditions) if force or job.key not in stored]
    renew, known = plan.scale.name in CHEAP_SCALES, () if force else stored
    done, waiting = survey(jobs, renew, known)
    retrained = [own.job for own in waiting if own.job.steps and own.job.key in stored]
    if retrained and not (force or plan.recompute):
        raise InputError(
            f"These jobs need the weights of {len(retrained)} stored ones, such as "
            f"{retrained[0].title}, which are not in the jobs folder. Copy those here, or add "
            "`-p recompute true` to train them again. Their stored rows stay as they are."
        )
    elsewhere = stored.keys() - own_records(plan.scale.name)

    def merge(records: dict[str, Record]) -> None:
        nonlocal added
        added += store.merge({k: r for k, r in records.items() if k not in elsewhere}, force)

    merge(done)
    run_jobs(jobs, renew, known, finished=lambda key, record: merge({key: record}))
    return added


def store_from(folder: Path, scale: str, force: bool = False) -> int:
    """Merge another clone's store of that scale, or the results of a run."""
    for source in (folder, folder / "results", folder / "data" / "results" / scale):
        if records := Store(source).records:
            return _store(scale).merge(records, force)
    raise InputError(f"{folder}: holds no results; name a run's folder, a clone, or its store")


def refresh() -> None:
    """Give the committed notebooks, `figures/` and `evidence.csv` what the store now holds."""
    with tempfile.TemporaryDirectory(prefix="treebias-") as scratch:
        report = Report(get_scale("laptop"), out := Path(scratch))
        execute_notebooks({own: {} for own in find_notebooks()}, out, report.executions, 2)
        for notebook in find_notebooks():
            commit_outputs(out / "notebooks" / f"{notebook.name}.ipynb", notebook)
        shutil.copytree(out / "figures", project_dir() / "figures", dirs_exist_ok=True)
        write_text(project_dir() / "data" / "results" / "evidence.csv", as_csv(report.evidence()))


def _store(scale: str) -> Store:
    if not is_checkout():
        raise InputError("this changes the project's own files, so it needs a clone")
    return Store.of_scale(scale)


def _jobs(plan: Plan, conditions: Collection[str]) -> list[Job]:
    named = [
        pair
        for study in plan.studies()
        if study.scale.name == plan.scale.name
        for seed in replace(
            study, asked=study.asked or range(study.experiment.stored_seeds)
        ).run_seeds
        for pair in study.jobs(seed)
    ]
    for name in set(conditions) - {condition for condition, _ in named}:
        raise unknown_name("condition", name, dict(named))
    return [job for condition, job in named if not conditions or condition in conditions]
