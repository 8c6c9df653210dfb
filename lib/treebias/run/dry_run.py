"""`treebias run --dry-run`: the jobs, the missing data, the disk and the time."""

import math
import shutil
from collections import defaultdict
from collections.abc import Sequence

from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.fetch import SOURCE_SETTING, chosen_source, may_download, may_fetch
from treebias.corpora.releases import RELEASES
from treebias.corpora.wikipedia import NAME as WIKIPEDIA
from treebias.jobs import hardware
from treebias.jobs.job import Job, with_ancestors
from treebias.jobs.local import in_worker
from treebias.jobs.messages import aligned, duration
from treebias.jobs.paths import jobs_dir
from treebias.jobs.scheduler import backend_for, chain_costs, workspaces
from treebias.parsing.models import has_models
from treebias.run.pace import parsing_pace, training_pace
from treebias.run.planning import planned_jobs
from treebias.run.runner import Plan
from treebias.run.stand_ins import StandIns
from treebias.study.results import stored_at
from treebias.study.scales import Scale

_TO_RUN = ("to run", "begun")


def dry_run(plan: Plan, force: bool) -> str:
    supply = StandIns()
    wanted = planned_jobs(plan.asked, supply)
    if any(notebook.name.startswith("pretraining/3.1") for notebook in plan.parameters):
        for formalism in ("constituency", "dependency"):
            supply.has_trees(plan.scale, formalism)
        supply.has("german-dependencies", "dependency")
    stored = {} if plan.recompute else stored_at(plan.scale)
    needed = {job.key for job in with_ancestors(j for j in wanted if j.key not in stored)}
    states, left = {}, {}
    for space in workspaces([*supply.preparing.values(), *wanted]):
        job, share = space.job, 0.0 if force else space.progress()
        if job.key not in needed and job.key not in supply.preparing:
            states[job] = "stored"
        elif (job.kind == "parse" or not force) and space.record():
            states[job] = "done"
        else:
            states[job], left[job] = _TO_RUN[share > 0], job.cost * (1 - share)
    seconds, measured = _measured(left, plan.scale)

    done = sum(state not in _TO_RUN for state in states.values())
    title = f"Scale {plan.scale.title}. Jobs: {len(states)}, {done} done, {len(left)} to run."
    slots = backend_for(list(left)).slots if left else 1
    return "\n\n".join(
        [
            title,
            *[_job_table(states, seconds)] * bool(states),
            _missing(supply),
            _disk(list(left), supply, slots),
            f"{_time(seconds, slots)} {measured}".strip(),
        ]
    )


def _measured(costs: dict[Job, float], scale: Scale) -> tuple[dict[Job, float], str]:
    """Each job's seconds on one worker of this machine, and what that rests on."""
    training, parsing, said = 1.0, 1.0, []
    if any(job.gpus and job.kind != "parse" for job in costs):
        training, device = in_worker(training_pace, scale)
        said.append(f"Models' times come from a few training steps on this machine's {device}.")
        if device == "cpu" and scale.precision != "fp32":
            said.append(f"Many CPUs are far slower in {scale.precision} than in fp32.")
    if any(job.kind == "parse" for job in costs):
        if is_measured := has_models(scale.stanza_folder):
            parsing = in_worker(parsing_pace, scale.stanza_folder)
        said.append(f"Parsing is {'measured too' if is_measured else 'a guess for one CPU core'}.")
    seconds = {
        job: cost / (parsing if job.kind == "parse" else training if job.gpus else 1)
        for job, cost in costs.items()
    }
    return seconds, " ".join(said)


def _job_table(states: dict[Job, str], seconds: dict[Job, float]) -> str:
    """Jobs that differ only in their task or piece share a row."""
    groups = defaultdict(list)
    for job, state in states.items():
        labels = (
            f"seed {v}" if k == "seed" else v
            for k, v in job.labels.items()
            if k not in ("task", "piece")
        )
        groups[job.kind, ", ".join(filter(None, map(str, labels))), state].append(job)
    rows = [("job", "of", "count", "state", "time")]
    for (kind, subject, state), jobs in groups.items():
        time = duration(sum(seconds[job] for job in jobs)) if state in _TO_RUN else ""
        rows.append((kind, subject, str(len(jobs)), state, time))
    return aligned(rows)


def _missing(supply: StandIns) -> str:
    by_remedy = defaultdict(list)
    for name, own in supply.missing.items():
        by_remedy[_hindrance(name) or own.remedy].append(
            name + f" ({_size(1e6 * own.megabytes)})" * bool(own.megabytes)
        )
    lines = [f"  {', '.join(names)}\n    {remedy}" for remedy, names in by_remedy.items()]
    return "\n".join(["Missing data:", *lines]) if lines else "Missing data: none."


def _hindrance(name: str) -> str:
    """Why the run will not download these data, if it will not."""
    if name in CATALOGUE:
        is_barred = not may_fetch(CATALOGUE[name].package)
    else:
        is_barred = name in (*RELEASES, WIKIPEDIA, "stanza") and not may_download()
    if not is_barred:
        return ""
    is_task = (known := CATALOGUE.get(name) or RELEASES.get(name)) and known.kind == "task"
    return (
        f"{'Not run' if is_task else 'The run needs these'}. They cannot be fetched while "
        f"{SOURCE_SETTING} is {chosen_source()}; `treebias data NAME` says where to put a copy."
    )


def _disk(jobs: Sequence[Job], supply: StandIns, slots: int) -> str:
    # A checkpoint holds the weights and two moments, and is there twice while it is replaced.
    checkpoints = sorted((6 * job.disk for job in jobs if job.resumes), reverse=True)[:slots]
    own = sum(job.disk for job in jobs) + sum(checkpoints)
    data = 1e6 * sum(m.megabytes for name, m in supply.missing.items() if not _hindrance(name))
    free = shutil.disk_usage(next(p for p in (jobs_dir(), *jobs_dir().parents) if p.exists())).free
    return (
        f"Disk: about {_size(own)} for jobs and {_size(data)} for downloads. "
        f"{jobs_dir()} has {_size(free)} free{', which is too little' * (own > free)}."
    )


def _time(seconds: dict[Job, float], slots: int) -> str:
    if not seconds:
        return "Time: only the notebooks' own."
    shared = {job: s / hardware.processes(job) / hardware.nodes(job) for job, s in seconds.items()}
    parsing = sum(s for job, s in seconds.items() if job.kind == "parse")  # comes before all else
    rest = max((sum(seconds.values()) - parsing) / slots, *chain_costs(shared).values())
    return (
        f"Time: about {duration(parsing / slots + rest)} with {slots} at a time, "
        "and a few minutes for the notebooks."
    )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"
