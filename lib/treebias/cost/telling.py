"""Putting a cost into words, and waiting for a reader's consent where the work is long."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from treebias.cost.estimate import (
    ARITHMETIC,
    CORE_OPERATIONS,
    GPU_OPERATIONS,
    GPU_STEPS,
    PARSING,
    STORED,
    Cost,
    Part,
)
from treebias.cost.outline import Outline
from treebias.data.parsing.unparsed import CORE_WORDS, GPU_WORDS
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.messages import aligned, ask_consent, duration, note, rounded
from treebias.engine.jobs.scheduler import output_of, survey
from treebias.engine.study.study import Study

_WORTH_TELLING = 60  # seconds
_LINE_LENGTH = 88
_BYTES = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6))


def cost_of(studies: Sequence[Study]) -> Cost:
    outline = Outline(studies)
    return Cost(outline.waiting, outline.missing)


def tell(cost: Cost) -> None:
    """Tell the cost of any work that takes a minute or more."""
    if cost.core_seconds >= _WORTH_TELLING:
        note(f"{in_words(cost)}\n")


def tell_and_ask(cost: Cost) -> None:
    """Tell the cost. In a live notebook, long work then waits for the reader's consent."""
    tell(cost)
    ask_consent(cost.seconds_here, includes=cost.unparsed)


def output_with_consent(job: Job) -> Path:
    """Give the folder with a job's files, and tell the cost first if the job must run."""
    _, waiting = survey([job])
    tell_and_ask(Cost(waiting))
    return output_of(job)


def in_words(cost: Cost) -> str:
    """Give a table of the work, then the totals, and last what they rest on."""
    opening = "This is roughly what the work will cost"
    seeds = {job.labels["seed"] for job in cost.jobs if job.weights and "seed" in job.labels}
    if seeds:
        opening += ", for 1 seed" if len(seeds) == 1 else f", for {len(seeds)} seeds"
    assumptions = textwrap.fill(" ".join(_assumptions(cost)), _LINE_LENGTH)
    return "\n\n".join([f"{opening}:", _table(cost.parts), "\n".join(_totals(cost)), assumptions])


def _table(parts: Sequence[Part]) -> str:
    """Give a row to each kind of work that parses or trains, and one to all the other jobs."""
    groups: dict[str, list[Part]] = defaultdict(list)
    others = []
    for part in parts:
        if part.weights or part.kind == PARSING:
            groups[part.kind].append(part)
        else:
            others.append(part)
    if others:
        groups["other"] = others

    rows = [("work", "jobs", "weights", "operations", "on a GPU", "on a core", "taken from")]
    for kind, group in groups.items():
        weights = max(part.weights for part in group)
        operations = sum(part.operations for part in group)
        rows.append(
            (
                kind,
                "" if kind == PARSING else f"{len(group):,}",
                rounded(weights, digits=3) if weights else "",
                f"{operations:.1e}" if operations else "",
                duration(sum(part.gpu_seconds for part in group), longest="hour"),
                duration(sum(part.core_seconds for part in group)),
                _main_source(group),
            )
        )
    return aligned(rows)


def _main_source(parts: Sequence[Part]) -> str:
    """Say where most of the time of these parts comes from."""
    seconds: dict[str, float] = defaultdict(float)
    for part in parts:
        seconds[part.source] += part.core_seconds
    source = max(seconds, key=seconds.__getitem__)
    return source if len(seconds) == 1 else f"mostly {source}"


def _totals(cost: Cost) -> list[str]:
    on_cpu = f"{duration(cost.core_seconds)} on one core"
    memory = f"{_bytes(cost.memory)} for the largest job"
    if cost.workers > 1:
        on_cpu += f", or {duration(cost.seconds_here)} with {cost.workers} workers on this CPU"
        memory += f", or up to {_bytes(cost.workers * cost.memory)} for {cost.workers} at a time"
    disk = _bytes(cost.disk)
    if cost.downloads:
        disk += f", including {_bytes(cost.downloads)} of corpora to download"
    lines = [
        f"Time:    {on_cpu}",
        f"         {duration(cost.gpu_seconds, longest='hour')} on one GPU",
    ]
    if cost.jobs:
        lines.append(f"Memory:  {memory}")
    return [*lines, f"Disk:    {disk}"]


def _assumptions(cost: Cost) -> Iterator[str]:
    """Say what the figures rest on, but leave out whatever does not bear on this work."""
    sources = {part.source for part in cost.parts if part.weights}
    if sources:
        yield "The weights are those of a row's largest model."
    if STORED in sources:
        yield "Stored times are the medians of our own jobs of the same kind and size."
    if ARITHMETIC in sources:
        yield f"Arithmetic assumes {CORE_OPERATIONS / 1e9:g} billion operations a second on a core."
    if sources:
        precisions = sorted({part.precision for part in cost.parts if part.weights})
        rates = [f"{GPU_OPERATIONS[name] / 1e12:g} trillion in {name}" for name in precisions]
        yield (
            "The times on a GPU are arithmetic, and were never measured. They assume at most "
            f"{GPU_STEPS} steps a second, and that the operations in a second are "
            f"{' or '.join(rates)}."
        )
    if cost.unparsed:
        yield (
            f"Stanza is assumed to parse {GPU_WORDS:,} words a second on a GPU, "
            f"and {CORE_WORDS:,} on a core."
        )
    if any(job.weights and not job.steps for job in cost.jobs):
        yield "Training by epochs is left out, since its text is missing and of unknown size."
    yield "Memory and disk are arithmetic. Downloads and the notebooks' own cells add time."


def _bytes(count: float) -> str:
    for unit, size in _BYTES:
        if count >= size:
            return f"{rounded(count / size)} {unit}"
    return "under 1 MB"
