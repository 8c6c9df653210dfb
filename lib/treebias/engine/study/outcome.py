"""Saying whether a rerun matches the stored results, and what it has left unchecked."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from treebias.core.errors import TreebiasError
from treebias.engine.jobs.job import Row
from treebias.engine.study.drift import FAILURES, UNMATCHED
from treebias.engine.study.study import Study
from treebias.engine.study.verdicts import (
    VERDICT,
    unguarded_findings,
    unjudged_verdicts,
    unstored_verdicts,
)
from treebias.engine.values import joined

_NAMED_FAILURES = 12
_NAMED_CLAIMS = 3  # of each kind; `not_checked.csv` has them all
# The statuses of numbers that neither agree nor fail.
_UNDECIDED = {
    "new": "We have no stored result to compare with {:,} of the jobs.",
    "reused": "Numbers reused from other code or libraries: {:,}; `--force` computes them again.",
    "other device": "Numbers that differ on this device: {:,}; check with `--device cpu --force`.",
    "other choice": "Numbers that differ because a near tie was settled the other way: {:,}.",
}
OTHER_SEED = "stored seed that was not trained again"
TASK = "task score that was only read"
READ = "notebook with results that were only read"
SMALL = "finding that is smaller than the tolerances"
UNSTORED = "verdict that is not stored"
UNJUDGED = "stored verdict whose claim was not judged"
NO_OMISSIONS = pd.DataFrame(columns=["what", "name", "job"])


class NotReproduced(TreebiasError):
    """Some numbers or verdicts that were computed here are not the stored ones."""


def omissions(
    notebook: str, studies: Sequence[Study], page_claims: Iterable[str], is_users: bool = False
) -> pd.DataFrame:
    """List what a notebook shows but has not checked. `page_claims` are made on the page itself.

    If the experiment `is_users`, with their arms or test, they did not ask for our verdicts.
    """
    rows = [(UNSTORED, claim, "") for claim in page_claims]
    if not is_users:
        rows += [(UNJUDGED, claim, "") for claim in unjudged_verdicts(notebook, studies)]
    for study in studies:
        rows += _only_read(notebook, study)
        rows += [(SMALL, claim, "") for claim in unguarded_findings(study)]
        if study.as_stored or not is_users:  # otherwise the outcome says that jobs are new
            rows += [(UNSTORED, claim, "") for claim in unstored_verdicts(study)]
    return pd.DataFrame(rows, columns=NO_OMISSIONS.columns).drop_duplicates()


def not_checked(drift: pd.DataFrame, omitted: pd.DataFrame) -> pd.DataFrame:
    """Drop the jobs that one study only read, but that another has computed again."""
    is_computed = omitted.job.isin(set(drift.job) - {""})
    return omitted[~is_computed].drop(columns="job").drop_duplicates()


def outcome(drift: pd.DataFrame, omitted: pd.DataFrame = NO_OMISSIONS) -> tuple[bool | None, str]:
    """Tell whether the rows match the stored ones, and give a text that says so.

    The answer is None if the rows leave that open.
    """
    failed = drift[drift.status.isin(FAILURES)]
    if len(failed):
        return False, _failures_in_words(failed, len(drift))

    is_verdict = drift.kind == VERDICT
    counts = Counter(drift.status[~is_verdict])
    agreeing = counts.pop("agrees", 0)
    undecided = [_UNDECIDED[status].format(count) for status, count in counts.items()]
    if not agreeing:
        start = "Not checked: no number that was computed here could be compared with a stored one."
        return None, " ".join([start, *undecided])
    matches = f"{agreeing:,} fresh numbers lie within their tolerances of our stored results"
    if is_verdict.any():
        matches += f", and {is_verdict.sum():,} verdicts and their intervals are as stored"
    left_out = list(_omissions_in_words(not_checked(drift, omitted)))
    if undecided:
        return None, " ".join([f"Not checked in full: {matches}.", *undecided, *left_out])
    return True, " ".join([f"Reproduced: all {matches}.", *left_out])


def _only_read(notebook: str, study: Study) -> Iterator[tuple[str, str, str]]:
    """Yield a row of `omissions` for each job that the study has only read from the store."""
    trained_seeds = study.run_seeds if study.recompute else study.seeds
    for seed in sorted({*study.seeds, *study.stored_seeds}):
        for _, job in study.shown(seed):
            if job.key in study.local or job.key not in study.stored:
                continue
            if seed not in trained_seeds:
                yield OTHER_SEED, str(seed), job.key
            elif "task" in job.labels:
                yield TASK, str(job.labels["task"]), job.key
            else:
                yield READ, notebook, job.key


def _omissions_in_words(omitted: pd.DataFrame) -> Iterator[str]:
    names = {what: list(rows["name"]) for what, rows in omitted.groupby("what")}
    if OTHER_SEED in names:
        yield "The other stored seeds were not trained again."
    if TASK in names:
        yield f"Stored task scores were not checked for {joined(*sorted(names[TASK]))}."
    if READ in names:
        yield f"Stored results were read but not checked in {joined(*sorted(names[READ]))}."
    if SMALL in names:
        yield f"These findings are too small to be checked: {_some(names[SMALL])}."
    if UNSTORED in names:
        yield f"These verdicts have no stored one to be compared with: {_some(names[UNSTORED])}."
    if UNJUDGED in names:
        yield f"These stored verdicts were not judged again: {_some(names[UNJUDGED])}."


def _some(claims: list[str]) -> str:
    named = "; ".join(claims[:_NAMED_CLAIMS])
    if len(claims) > _NAMED_CLAIMS:
        return f"{named}; and {len(claims) - _NAMED_CLAIMS} more"
    return named


def _failures_in_words(failed: pd.DataFrame, compared: int) -> str:
    # One row of each job comes first, so that a few lines name all that is broken.
    place_in_job = failed.groupby("job").cumcount().to_numpy()
    named = failed.iloc[place_in_job.argsort(kind="stable")[:_NAMED_FAILURES]]
    lines = [f"Not reproduced: {len(failed):,} of {compared:,} rows fail."]
    lines += [_failure(row) for row in named.to_dict("records")]
    if len(failed) > len(named):
        lines.append(f"and {len(failed) - len(named)} more")
    return "\n  ".join(lines)


def _failure(row: Row) -> str:
    if row["kind"] == VERDICT:
        return str(row["row"])
    numbered = (f"{name} {row[name]}" for name in ("seed", "step") if row[name] != "")
    name = f"{row['measure']} ({joined(row['condition'], row['row'], *numbered, row['split'])})"
    if row["status"] == UNMATCHED:
        return (
            f"{name}: the stored result was made from other data or settings. "
            "If you changed neither, then the code that prepares them has changed."
        )
    if pd.isna(row["stored"]):
        return f"{name}: this text differs from the stored one"
    allowed = f"{row['tolerance']:g} {row['unit']}".strip()
    return f"{name}: fresh {row['fresh']:.6g}, stored {row['stored']:.6g}, tolerance {allowed}"
