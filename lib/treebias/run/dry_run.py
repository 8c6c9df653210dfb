"""`treebias run --dry-run`: the jobs, the data that are missing, and what it all will cost."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from treebias.cost.estimate import Cost
from treebias.cost.outline import Outline
from treebias.cost.telling import in_words
from treebias.data.corpora.fetch import SOURCE_SETTING, chosen_source
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.messages import aligned
from treebias.engine.values import joined
from treebias.run.plan import Plan


def dry_run(plan: Plan) -> str:
    """Describe the jobs that a run would do, the data that it would get first, and its cost."""
    outline = Outline(plan.studies())
    jobs, waiting, missing = outline.jobs, outline.waiting, outline.missing
    states = dict.fromkeys(outline.done, "done")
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
    paragraphs.append(_missing_data(missing))
    cost = Cost(waiting, missing)
    if cost.parts:  # it comes last, where a terminal leaves it in view
        paragraphs.append(in_words(cost))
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
    rows = [("job", "count", "state", "steps", "tokens", "of")]  # the last may be very long
    for (kind, subject, state), sums in groups.items():
        count, steps, tokens = (f"{total:,}" if total else "" for total in sums.values())
        rows.append((kind, count, state, steps, tokens, subject))
    return aligned(rows)


def _missing_data(names: Collection[str]) -> str:
    if not names:
        return "Missing data: none."
    return (
        f"Missing data: {'; '.join(sorted(names))}.\n"
        f"The run parses and encodes what it lacks, and fetches what {SOURCE_SETTING}="
        f"{chosen_source()} allows.\n`treebias data NAME` fetches beforehand, or says where to "
        "put a copy."
    )
