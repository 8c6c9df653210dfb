"""`treebias run --dry-run`: the jobs, their steps and tokens, and the data that are missing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from treebias.data.corpora.deferred import not_downloaded
from treebias.data.corpora.fetch import SOURCE_SETTING, chosen_source
from treebias.engine.jobs.deferred import Deferred, DeferredData, StandIn
from treebias.engine.jobs.job import Data, Job, with_ancestors
from treebias.engine.jobs.messages import aligned
from treebias.engine.jobs.scheduler import survey
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.engine.values import joined
from treebias.parameters import check_parameters
from treebias.run.notebooks import Notebook
from treebias.run.plan import Plan

_TREEBANKS = ("treebank", "other_treebanks")


class Outline:
    """This lists the jobs of a run, as far as that can be done without preparing any input.

    An input that is missing gets a stand-in, so that the jobs which read it can still be counted.
    """

    def __init__(self, plan: Plan) -> None:
        self.missing: set[str] = set()
        self.uncounted: list[str] = []  # notebooks
        self.studies: list[Study] = []
        self._outlined: dict[Job, Job] = {}
        self._missing_of: dict[Deferred[Any], Sequence[str]] = {}
        for notebook, parameters in plan.asked.items():
            self._add(notebook, parameters)

    def jobs(self) -> list[Job]:
        return [
            job for study in self.studies for seed in study.run_seeds for _, job in study.jobs(seed)
        ]

    def ready_jobs(self) -> list[Job]:
        """List the jobs that must be done on this machine, and that already have all their data."""
        wanted = [job for study in self.studies for job in study.wanted]
        return [job for job in wanted if not _has_stand_in(job)]

    def _add(self, notebook: Notebook, parameters: Mapping[str, Any]) -> None:
        # Jobs that score trees are named after what their treebanks hold, so they need them first.
        if treebanks := not_downloaded(_treebanks_of(notebook, parameters)):
            self.missing.update(treebanks)
            self.uncounted.append(notebook.name)
            return
        studies = notebook.studies(parameters)
        needs = [need for study in studies for need in study.experiment.needs]
        # Each study is changed in place, because one may take its seeds and models from another.
        for study in studies:
            study.experiment = self._experiment(study.experiment)
        for need in needs:
            self.missing.update(self._missing(need))
        self.studies += studies

    def _experiment(self, experiment: Experiment) -> Experiment:
        def jobs(seed: int) -> Jobs:
            outlined = {}
            for condition, given in experiment.jobs(seed).items():
                listed = [given] if isinstance(given, Job) else given
                outlined[condition] = [self._job(job) for job in listed]
            return outlined

        return replace(experiment, jobs=jobs, needs=())

    def _job(self, job: Job) -> Job:
        if job not in self._outlined:
            given = job.data.given if isinstance(job.data, DeferredData) else job.data
            data = {name: self._data(value) for name, value in given.items()}
            parents = {name: self._job(parent) for name, parent in job.parents.items()}
            self._outlined[job] = replace(job, data=data, parents=parents)
        return self._outlined[job]

    def _data(self, data: Data | Deferred[Data]) -> Data:
        if not isinstance(data, Deferred):
            return data
        if names := self._missing(data):
            self.missing.update(names)
            return StandIn(f"missing {data.name}")
        return data.prepare()  # this only reads files that are here

    def _missing(self, data: Deferred[Any]) -> Sequence[str]:
        """Ask an input only once what it lacks, because many jobs share it."""
        if data not in self._missing_of:
            self._missing_of[data] = data.missing()
        return self._missing_of[data]


def _treebanks_of(notebook: Notebook, parameters: Mapping[str, Any]) -> list[Any]:
    """List the treebanks that a notebook's parameters name."""
    if not notebook.has_lesson:  # its parameters mean whatever its author likes
        return []
    given = notebook.defaults | dict(parameters)
    values = check_parameters({name: given[name] for name in _TREEBANKS if name in given})
    others = values.get("other_treebanks") or {}
    return [source for source in (values.get("treebank"), *others.values()) if source]


def _has_stand_in(job: Job) -> bool:
    inputs = [data for step in with_ancestors([job]) for data in step.data.values()]
    return any(isinstance(data, StandIn) for data in inputs)


def dry_run(plan: Plan) -> str:
    """Describe the jobs that a run would do, and the data that it would have to get first."""
    outline = Outline(plan)
    jobs = with_ancestors(outline.jobs())
    done, waiting = survey(jobs, plan.origins)
    states = dict.fromkeys(done, "done")
    for space in waiting:
        states[space.job.key] = "begun" if space.progress() else "to run"

    steps = sum(space.job.steps for space in waiting)
    tokens = sum(space.job.tokens for space in waiting)
    paragraphs = [
        f"Scale {plan.scale.title}. Jobs: {len(jobs)}, {len(jobs) - len(waiting)} done, "
        f"{len(waiting)} to run, with {steps:,} steps of training on {tokens:,} tokens."
    ]
    if jobs:
        paragraphs.append(_table(jobs, states))
    paragraphs.append(_missing_data(outline.missing))
    if outline.uncounted:
        paragraphs.append(f"Not counted until their data are here: {', '.join(outline.uncounted)}.")
    return "\n\n".join(paragraphs)


def _table(jobs: Sequence[Job], states: Mapping[str, str]) -> str:
    """Lay out the jobs in rows. Those that differ only in their task share a row."""
    groups: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for job in jobs:
        labels = {name: value for name, value in job.labels.items() if name != "task"}
        if "seed" in labels:
            labels["seed"] = f"seed {labels['seed']}"
        group = groups[job.kind, joined(*labels.values()), states.get(job.key, "stored")]
        group.update(count=1, steps=job.steps, tokens=job.tokens)
    rows = [("job", "of", "count", "state", "steps", "tokens")]
    for (kind, subject, state), sums in groups.items():
        count, steps, tokens = (f"{total:,}" if total else "" for total in sums.values())
        rows.append((kind, subject, count, state, steps, tokens))
    return aligned(rows)


def _missing_data(names: set[str]) -> str:
    if not names:
        return "Missing data: none."
    return (
        f"Missing data: {'; '.join(sorted(names))}.\n"
        f"The run parses and encodes what it lacks, and fetches what {SOURCE_SETTING}="
        f"{chosen_source()} allows.\n`treebias data NAME` fetches beforehand, or says where to "
        "put a copy.\nSteps that go by epochs are estimated from the known size of their text. "
        "Wikipedia's text counts only once it is here."
    )
