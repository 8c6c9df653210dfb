"""`treebias run --dry-run`: the jobs, their steps and tokens, and the data that are missing."""

from collections import Counter, defaultdict

from treebias.data.corpora.fetch import SOURCE_SETTING, chosen_source
from treebias.engine.jobs.job import Job, with_ancestors
from treebias.engine.jobs.messages import aligned
from treebias.engine.jobs.scheduler import survey
from treebias.engine.study.missing import Missing, dry
from treebias.engine.values import joined
from treebias.run.plan import Plan


def dry_run(plan: Plan) -> str:
    jobs: list[Job] = []
    uncounted = []
    with dry() as missing:
        for notebook, own in plan.asked.items():
            try:
                for study in notebook.studies(own):
                    jobs += [job for seed in study.run_seeds for _, job in study.jobs(seed)]
            except Missing:
                uncounted.append(notebook.name)
    done, waiting = survey(jobs, plan.origins)
    states = dict.fromkeys(done, "done")
    states |= {own.job.key: "begun" if own.progress() else "to run" for own in waiting}

    # Jobs that differ only in their task share a row.
    groups: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for job in (every := with_ancestors(jobs)):
        labels = (f"seed {v}" if k == "seed" else v for k, v in job.labels.items() if k != "task")
        group = groups[job.kind, joined(*labels), states.get(job.key, "stored")]
        group.update(count=1, steps=job.steps, tokens=job.tokens)
    rows = [("job", "of", "count", "state", "steps", "tokens")]
    for (kind, subject, state), own_sums in groups.items():
        count, steps, tokens = (f"{n:,}" * bool(n) for n in own_sums.values())
        rows.append((kind, subject, count, state, steps, tokens))
    steps_left, tokens_left = (sum(getattr(w.job, n) for w in waiting) for n in ("steps", "tokens"))

    parts = [
        f"Scale {plan.scale.title}. Jobs: {len(every)}, {len(every) - len(waiting)} done, "
        f"{len(waiting)} to run, with {steps_left:,} steps of training on {tokens_left:,} tokens.",
        *[aligned(rows)] * bool(groups),
        f"Missing data: {'; '.join(sorted(missing)) or 'none'}.",
    ]
    if missing:
        parts[-1] += (
            f"\nThe run parses and encodes what it lacks, and fetches what {SOURCE_SETTING}="
            f"{chosen_source()} allows.\n`treebias data NAME` fetches beforehand, or says where to "
            "put a copy.\nSteps that go by epochs are estimated from the known size of their text. "
            "Wikipedia's text counts only once it is here."
        )
    if uncounted:
        parts.append(f"Not counted until their data are here: {', '.join(uncounted)}.")
    return "\n\n".join(parts)
