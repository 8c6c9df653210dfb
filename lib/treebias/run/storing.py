"""`treebias store` and `--update`: adding results to the store, and refreshing the notebooks."""

import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from treebias.core.errors import InputError, unknown_name
from treebias.cost.estimate import Cost
from treebias.cost.telling import tell
from treebias.engine.jobs.files import replacing, write_text
from treebias.engine.jobs.job import Job, Record, with_ancestors
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.origins import Origins
from treebias.engine.jobs.paths import is_checkout, project_dir
from treebias.engine.jobs.scheduler import run_jobs, survey
from treebias.engine.study.csv_files import as_csv
from treebias.engine.study.drift import is_stored_under_another_key
from treebias.engine.study.outcome import NotReproduced
from treebias.engine.study.store import Store, place, records_in_store, stored_at
from treebias.engine.study.verdicts import store_verdicts
from treebias.presets.scales import Scale, get_scale
from treebias.run.notebooks import commit_outputs, find_notebooks
from treebias.run.plan import Plan
from treebias.run.report import Report
from treebias.run.runner import execute_notebooks


def store_jobs(plan: Plan, conditions: Collection[str] = (), force: bool = False) -> int:
    """Run the jobs that the store lacks, or with `force` all, and merge each as soon as it is done.

    Without `seeds`, those are the seeds that the scale stores. Returns the count of new results.
    """
    _require_clone()
    scale = plan.scale
    origins = Origins.for_storing(stored_at(scale), force, scale.is_cheap)
    jobs = origins.to_compute(_jobs(plan, conditions))
    done, waiting = survey(jobs, origins)
    if not plan.recompute:
        _refuse_retraining([space.job for space in waiting], origins)
    _announce_superseding(jobs, origins.stored, scale, force)
    tell(Cost(waiting))

    counts = [_merge(scale, done, force)]

    def merge_one(key: str, record: Record) -> None:
        counts.append(_merge(scale, {key: record}, force))

    run_jobs(jobs, origins, merge_one)
    _store_verdicts(plan)
    return sum(counts)


def store_from(folder: Path, scale_name: str, force: bool = False) -> int:
    """Merge another clone's store of that scale, or the results of a run. Count the new results."""
    _require_clone()
    scale, records = get_scale(scale_name), _records_in(folder, scale_name)
    if force:
        return _merge(scale, records, force)
    stored = stored_at(scale)
    new = {key: record for key, record in records.items() if key not in stored}
    places = {
        place(record.identity, record.labels) for record in records_in_store(scale_name).values()
    }
    for key, record in new.items():
        if place(record.identity, record.labels) in places:
            raise InputError(
                f"{folder}: its {key} would supersede a stored job, so it is of another scale, "
                "or from other code or data. Give its --scale, or add --force to store it here."
            )
    return _merge(scale, new, force)


def refresh() -> None:
    """Give the committed notebooks, `figures/` and `evidence.csv` what the store now holds."""
    with tempfile.TemporaryDirectory(prefix="treebias-") as scratch:
        out, notebooks = Path(scratch), find_notebooks()
        report = Report(get_scale("laptop"), out)
        execute_notebooks({notebook: {} for notebook in notebooks}, out, report.executions, 2)
        is_reproduced, text = report.outcome
        if is_reproduced is False:
            raise NotReproduced(text)
        for notebook in notebooks:
            commit_outputs(out / "notebooks" / f"{notebook.name}.ipynb", notebook)
        _copy_figures(out / "figures", project_dir() / "figures")
        write_text(project_dir() / "data" / "results" / "evidence.csv", as_csv(report.evidence()))


def _copy_figures(drawn: Path, kept: Path) -> None:
    """Copy the new figures. Any other file there may be the user's, so it is named and stays."""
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
        as_read = {
            name: value for name, value in parameters.items() if name not in ("seeds", "recompute")
        }
        studies[notebook.name] = [
            study for study in notebook.studies(as_read) if study.scale.name == plan.scale.name
        ]
    store_verdicts(plan.scale.name, studies)


def _require_clone() -> None:
    if not is_checkout():
        raise InputError(
            "storing results changes the project's files, so it needs a clone, and this treebias "
            "is an installed package. Clone the repository, and run the command there."
        )


def _refuse_retraining(waiting: Iterable[Job], origins: Origins) -> None:
    """Refuse to train a stored model again merely because another job needs its weights."""
    retrained = [job for job in waiting if job.steps and origins.is_read(job)]
    if retrained:
        raise InputError(
            f"These jobs need the weights of {len(retrained)} stored ones, such as "
            f"{retrained[0].title}, which are not in the jobs folder. Copy those here, or add "
            "`-p recompute true` to train them again. Their stored rows stay as they are."
        )


def _announce_superseding(
    jobs: Iterable[Job], stored: Mapping[str, Record], scale: Scale, force: bool
) -> None:
    """Name each job that will supersede a stored one. One with a user's input needs `force`."""
    for job in with_ancestors(jobs):
        if job.key in stored or not is_stored_under_another_key(job, scale):
            continue
        if job.rests_on_user_input and not force:
            raise InputError(
                f"{job.title} uses your data or code, and would supersede the stored result. "
                "Add --force if you mean that."
            )
        note(f"{job.title} has another key than the stored one, which will be superseded.")


def _records_in(folder: Path, scale_name: str) -> dict[str, Record]:
    """Read the results in a folder that is a store, a run's folder or a clone."""
    for source in (folder, folder / "results", folder / "data" / "results" / scale_name):
        if records := Store(source).records:
            return records
    raise InputError(f"{folder}: holds no results; name a run's folder, a clone, or its store")


def _merge(scale: Scale, records: Mapping[str, Record], force: bool) -> int:
    """Merge records into the scale's store, but not those that it reads from the shared one."""
    shared = stored_at(scale).keys() - records_in_store(scale.name)
    unshared = {key: record for key, record in records.items() if key not in shared}
    return Store.of_scale(scale.name).merge(unshared, force)


def _jobs(plan: Plan, conditions: Collection[str]) -> list[Job]:
    """List the plan's jobs under these conditions, or under all if none is named."""
    scale = plan.scale
    most_seeds = max(scale.stored_seeds, scale.stored_lm_seeds, scale.stored_control_seeds)
    with_conditions = []
    for notebook, parameters in plan.asked.items():
        takes_stored_seeds = "seeds" in notebook.defaults and not parameters.get("seeds")
        if takes_stored_seeds:
            # The parameter is set, since one study of a notebook may follow another's seeds.
            parameters = parameters | {"seeds": most_seeds}
        for study in notebook.studies(parameters):
            if study.scale.name != scale.name:
                continue
            seeds = study.run_seeds
            if takes_stored_seeds:
                seeds = [seed for seed in seeds if seed < (study.experiment.stored_seeds or 1)]
            with_conditions += [pair for seed in seeds for pair in study.jobs(seed)]

    known = dict(with_conditions)
    for condition in conditions:
        if condition not in known:
            raise unknown_name("condition", condition, known)
    return [job for condition, job in with_conditions if not conditions or condition in conditions]
