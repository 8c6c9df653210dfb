"""`treebias store` and `--update`: adding results to the store, and refreshing the notebooks."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from treebias.core.errors import InputError, unknown_name
from treebias.engine.jobs.files import replacing, write_text
from treebias.engine.jobs.job import Job, Record, with_ancestors
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.paths import is_checkout, project_dir
from treebias.engine.jobs.scheduler import run_jobs, survey
from treebias.engine.study.csv_files import as_csv
from treebias.engine.study.drift import has_lost_twin
from treebias.engine.study.outcome import NotReproduced
from treebias.engine.study.store import Store, own_records, place, stored_at
from treebias.engine.study.study import CHEAP_SCALES
from treebias.engine.study.verdicts import store_verdicts
from treebias.presets.scales import get_scale
from treebias.run.notebooks import commit_outputs, find_notebooks
from treebias.run.plan import Plan
from treebias.run.report import Report
from treebias.run.runner import execute_notebooks


def store_jobs(plan: Plan, conditions: Collection[str] = (), force: bool = False) -> int:
    """Run the jobs that the store lacks, or with `force` all, and merge each as soon as it is done.

    Without `seeds`, those are the seeds that the scale stores. Returns the count of new results.
    """
    _store(scale := plan.scale.name)
    stored = stored_at(scale)
    jobs = [job for job in _jobs(plan, conditions) if force or job.key not in stored]
    renew, known = scale in CHEAP_SCALES, () if force else stored
    done, waiting = survey(jobs, renew, known)
    retrained = [own.job for own in waiting if own.job.steps and own.job.key in stored]
    if retrained and not (force or plan.recompute):
        raise InputError(
            f"These jobs need the weights of {len(retrained)} stored ones, such as "
            f"{retrained[0].title}, which are not in the jobs folder. Copy those here, or add "
            "`-p recompute true` to train them again. Their stored rows stay as they are."
        )
    for job in with_ancestors(jobs):
        if job.key not in stored and has_lost_twin(job, scale):
            if job.is_own and not force:
                raise InputError(f"{job.title} on your data would supersede ours; add --force")
            note(f"{job.title} has another key than the stored one, which will be superseded.")
    counts = [_merge(scale, done, force)]
    run_jobs(jobs, renew, known, lambda key, own: counts.append(_merge(scale, {key: own}, force)))
    _store_verdicts(plan)
    return sum(counts)


def store_from(folder: Path, scale: str, force: bool = False) -> int:
    """Merge another clone's store of that scale, or the results of a run."""
    store = _store(scale)
    sources = (folder, folder / "results", folder / "data" / "results" / scale)
    if not (records := next(filter(None, (Store(source).records for source in sources)), None)):
        raise InputError(f"{folder}: holds no results; name a run's folder, a clone, or its store")
    stored = stored_at(scale)
    places = {place(own.identity, own.labels) for own in store.records.values()}
    records = {key: own for key, own in records.items() if force or key not in stored}
    for key in () if force else records:
        if place(records[key].identity, records[key].labels) in places:
            raise InputError(
                f"{folder}: its {key} would supersede a stored job, so it is of another scale, "
                f"or from other code or data. Give its --scale, or --force if {scale} is meant."
            )
    return _merge(scale, records, force)


def refresh() -> None:
    """Give the committed notebooks, `figures/` and `evidence.csv` what the store now holds."""
    with tempfile.TemporaryDirectory(prefix="treebias-") as scratch:
        report = Report(get_scale("laptop"), out := Path(scratch))
        execute_notebooks({own: {} for own in find_notebooks()}, out, report.executions, 2)
        if report.outcome[0] is False:
            raise NotReproduced(report.outcome[1])
        for notebook in find_notebooks():
            commit_outputs(out / "notebooks" / f"{notebook.name}.ipynb", notebook)
        _copy_figures(out / "figures", project_dir() / "figures")
        write_text(project_dir() / "data" / "results" / "evidence.csv", as_csv(report.evidence()))


def _copy_figures(drawn: Path, kept: Path) -> None:
    """A file that no notebook has drawn may be the user's, so it is named and not deleted."""
    for figure in drawn.iterdir():
        if figure.suffix != ".pdf":
            with replacing(kept / figure.name) as temporary:
                temporary.write_bytes(figure.read_bytes())
    for path in kept.glob("[!.]*"):
        if not (drawn / path.name).exists():
            note(f"{path}: no notebook draws this. Delete it if it is an old figure.")


def _store_verdicts(plan: Plan) -> None:
    """Judge the notebooks' claims anew, on all that the store now holds."""
    studies = {}
    for notebook, parameters in plan.asked.items():
        as_read = {k: v for k, v in parameters.items() if k not in ("seeds", "recompute")}
        studies[notebook.name] = [
            study for study in notebook.studies(as_read) if study.scale.name == plan.scale.name
        ]
    store_verdicts(plan.scale.name, studies)


def _store(scale: str) -> Store:
    if not is_checkout():
        raise InputError("this changes the project's own files, so it needs a clone")
    return Store.of_scale(scale)


def _merge(scale: str, records: dict[str, Record], force: bool) -> int:
    """What `laptop`'s store holds is not stored a second time."""
    elsewhere = stored_at(scale).keys() - own_records(scale)
    return _store(scale).merge({k: own for k, own in records.items() if k not in elsewhere}, force)


def _jobs(plan: Plan, conditions: Collection[str]) -> list[Job]:
    scale, named = plan.scale, []
    every = max(scale.stored_seeds, scale.stored_lm_seeds, scale.stored_control_seeds)
    for notebook, own in plan.asked.items():
        # Through the parameter, since one study of a notebook may follow another's seeds.
        unasked = {"seeds": every} if "seeds" in notebook.defaults and not own.get("seeds") else {}
        for study in notebook.studies(own | unasked):
            stored = study.experiment.stored_seeds or 1
            seeds = [seed for seed in study.run_seeds if seed < stored or not unasked]
            if study.scale.name == scale.name:
                named += [pair for seed in seeds for pair in study.jobs(seed)]
    for name in set(conditions) - {condition for condition, _ in named}:
        raise unknown_name("condition", name, dict(named))
    return [job for condition, job in named if not conditions or condition in conditions]
