"""Judging a rerun: each fresh number must lie within a tolerance of its stored twin."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from treebias.errors import TreebiasError
from treebias.jobs.files import digest
from treebias.jobs.job import Job, Record, Row, with_ancestors
from treebias.study.store import own_records, place, stored_at
from treebias.values import joined

FAILURES = ("differs", "no twin")
_UNCHECKED = {  # the statuses that neither agree nor fail
    "new": "Jobs with settings, seeds or data that are not stored: {:,}.",
    "reused": "Numbers reused from other code or libraries: {:,}; `--force` computes them again.",
    "other device": "Numbers that differ on this device: {:,}; check with `--device cpu --force`.",
}
_SHOWN = 12  # rows that a message names


class NotReproduced(TreebiasError):
    """Fresh numbers that are not the stored ones."""


class Tolerance(NamedTuple):
    """How far rounding may move a kind of number. `docs/storage.md` has the measurements."""

    kind: str
    unit: str  # "%" is of the stored number
    smoke: float
    laptop: float
    unsteady: float  # where training magnifies rounding: see `_allowed`


_EXACT = Tolerance("counts, and F1 on random scores", "", 0, 0, 0)
_FREE = Tolerance("choices among near ties", "", math.inf, math.inf, math.inf)
_PERPLEXITY = Tolerance("perplexity after the last step", "%", 0.01, 0.5, 15)
_CURVE = Tolerance("perplexity on the way", "%", 0.02, 1, 30)
_LOSS = Tolerance("structure loss", "nats", 1e-4, 1e-3, 0.2)
_PROBE = Tolerance("loss in a probe of copying", "nats", 1e-3, 1e-2, 0.3)
_BOUND = Tolerance("bounds and baselines", "", 2e-4, 2e-4, 2e-4)
_CLOSED = Tolerance("closing tokens right", "points", 0.5, 0.5, 10)
_F1 = Tolerance("F1 from a model", "points", 1, 3, 5)
_SCORE = Tolerance("a task's score", "points", 1, 1, 5)

_GAP = dict.fromkeys(
    ("original", "reversed", "f1", "gap", "low", "high", "gap_low", "gap_high"), _F1
)
_GAP |= dict.fromkeys(("own", "own_low", "own_high"), _F1)
_BASELINES = dict.fromkeys(("random", "right"), _BOUND)
_CHOICES = ("original_choice", "reversed_choice", "feature", "layer", "head", "distance")
_METHOD = ("method", "protocol", "level")
# For each table: the columns that name a row, and the tolerances. Other numbers must be equal.
TABLES: dict[str, tuple[tuple[str, ...], dict[str, Tolerance]]] = {
    "text": ((), {}),
    "perplexity": ((), {"perplexity": _PERPLEXITY}),
    "yardsticks": (("model", "tokens"), {"perplexity": _BOUND}),
    "trigram": (("column",), {"score": _BOUND}),
    "rates": (("rate",), {"perplexity": _PERPLEXITY, "chosen": _FREE}),
    "structure": ((), {"loss": _LOSS, "bound": _BOUND}),
    "copying": ((), {"unseen": _PROBE, "seen": _PROBE}),
    "repeats": (("kind",), {"loss": _PROBE}),
    "relearning": ((), {"correct": _CLOSED}),
    "closing": (("distance",), {"correct": _CLOSED}),
    "tasks": (("column", "protocol"), {"score": _SCORE, "ties": _FREE}),
    "first_token": (("first_tokens",), {"final": _SCORE, "may": _SCORE}),
    "ties": (("kept_as",), {"official": _SCORE, "corrected": _SCORE, "ties": _FREE}),
    "corpus": ((), {}),
    "curves": ((), {"perplexity": _CURVE, "unigram": _BOUND, "bigram": _BOUND}),
    "chance": (("name", "draws"), {}),
    "extraction": (_METHOD, _GAP | _BASELINES),
    "pretrained": (_METHOD, _GAP | _BASELINES | {"layer": _FREE, "head": _FREE}),
    "own": ((*_METHOD, "sample"), _GAP | _BASELINES),
    "example": (("method",), {}),
    "layers": ((*_METHOD, "layer"), {"f1": _F1}),
}
_COLUMNS = ["condition", "seed", "step", "split", "measure", "stored", "fresh", "difference %"]
_COLUMNS += ["row", "kind", "off by", "tolerance", "unit", "status", "job"]
NO_DRIFT = pd.DataFrame(columns=_COLUMNS)


def compare(jobs: Iterable[Job], local: Mapping[str, Record], scale: str) -> pd.DataFrame:
    """A row for each number that has a twin, and for each job that has none."""
    stored, rows = stored_at(scale), []
    for job in (job for job in jobs if job.key in local):
        about = {"condition": "", "seed": "", **job.labels, "step": "", "split": "", "job": job.key}
        about["row"] = joined(*(v for k, v in job.labels.items() if k not in ("condition", "seed")))
        if job.key not in stored:
            status = "no twin" if has_lost_twin(job, scale) and not job.is_own else "new"
            rows.append(about | {"measure": job.kind, "status": status})
            continue
        # A GPU has random numbers of its own for dropout, and so trains another model.
        made = [own.key for own in with_ancestors([job]) if own.key in local and own.key in stored]
        is_elsewhere = any(_device(local[key]) != _device(stored[key]) for key in made)
        for row in _numbers(stored[job.key], local[job.key], about, scale):
            if not local[job.key].is_fresh:
                row["status"] = "reused"
            elif is_elsewhere and row["status"] == "differs":
                row["status"] = "other device"
            rows.append(row)
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"stored": float, "fresh": float})


def has_lost_twin(job: Job, scale: str) -> bool:
    """Of a job that is not stored: whether the store holds one of its kind with its labels."""
    wanted = place(job.identity, job.labels)
    # Another scale's settings may be the laptop's for a job that only reads data.
    shared = (
        own
        for own in own_records("laptop").values()
        if not job.parents
        and place(own.identity, own.labels) == wanted
        and digest(own.identity["settings"]) == digest(job.identity["settings"])
    )
    return any(
        place(r.identity, r.labels) == wanted for r in (*own_records(scale).values(), *shared)
    )


def outcome(drift: pd.DataFrame) -> tuple[bool | None, str]:
    """Whether these rows reproduce the stored ones, or None if they cannot tell; and in words."""
    if len(failed := drift[drift.status.isin(FAILURES)]):
        # One row of each job first, so that a few lines name all that is broken.
        order = failed.groupby("job").cumcount().to_numpy().argsort(kind="stable")
        lines = [_named(row) for row in failed.iloc[order[:_SHOWN]].to_dict("records")]
        lines += [f"and {len(failed) - _SHOWN} more"] * (len(failed) > _SHOWN)
        title = f"Not reproduced: {len(failed):,} of {len(drift):,} rows fail."
        return False, "\n  ".join([title, *lines])
    counts = Counter(drift.status)
    agreeing = counts.pop("agrees", 0)
    if agreeing and not counts:
        return True, f"Reproduced: all {agreeing:,} fresh numbers lie within their tolerances."
    start = f"Not checked in full: {agreeing:,} fresh numbers agree with their twins."
    start = start if agreeing else "Not checked: no fresh number has a stored twin."
    return None, " ".join([start, *(_UNCHECKED[own].format(n) for own, n in counts.items())])


def _device(record: Record) -> str:
    return str(record.provenance.get("device", "cpu"))


def _numbers(stored: Record, local: Record, about: Row, scale: str) -> Iterator[Row]:
    for table in dict.fromkeys([*stored.tables, *local.tables]):
        names, tolerances = TABLES.get(table, ((), {}))
        old, new = (
            {tuple(row.get(name) for name in ("step", "split", *names)): row for row in rows}
            for rows in (stored.tables.get(table, []), local.tables.get(table, []))
        )
        for key in dict.fromkeys([*old, *new]):
            row = old.get(key) or new[key]
            own = about | {name: row[name] for name in ("step", "split") if name in row}
            own["row"] = joined(about["row"], *(row[name] for name in names))
            if key not in old or key not in new:
                yield own | {"measure": table, "status": "no twin"}
                continue
            for column in (c for c in row if c not in ("step", "split", *names)):
                tolerance = tolerances.get(column, _EXACT)
                if tolerance is _PERPLEXITY and row.get("split") == "validation":
                    tolerance = _CURVE
                pair = row[column], new[key].get(column, "")
                if tolerance is not _FREE and not all(isinstance(value, str) for value in pair):
                    measure = table if table == column else f"{table} {column}"
                    numbers = (math.nan if isinstance(value, str) else value for value in pair)
                    allowed = _allowed(tolerance, scale, about["condition"])
                    if tolerance is _F1 and any(row.get(c) != new[key].get(c) for c in _CHOICES):
                        allowed = tolerance.unsteady  # a near tie went to another layer or head
                    yield own | {"measure": measure} | _judged(row, tolerance, allowed, *numbers)


def _allowed(tolerance: Tolerance, scale: str, condition: object) -> float:
    """Long training magnifies rounding, and so does a start from pretraining on random ids."""
    if scale == "smoke":
        return tolerance.smoke
    return tolerance.laptop if scale == "laptop" and condition != "random" else tolerance.unsteady


def _judged(row: Row, tolerance: Tolerance, allowed: float, stored: float, fresh: float) -> Row:
    percent = 100 * (fresh / stored - 1) if stored else math.nan if fresh else 0.0
    off = abs(percent if tolerance.unit == "%" else fresh - stored)
    if tolerance is _CLOSED:  # among few tokens, one or two may turn on a near tie
        off = 100 * off / max(float(row["tokens"]), 1000)
    found: Row = {"stored": stored, "fresh": fresh, "difference %": percent, "off by": off}
    found |= {"kind": tolerance.kind, "tolerance": allowed, "unit": tolerance.unit}
    return found | {"status": "agrees" if off <= allowed else "differs"}  # NaN differs


def _named(row: Row) -> str:
    numbered = (f"{name} {row[name]}" for name in ("seed", "step") if row[name] != "")
    name = f"{row['measure']} ({joined(row['condition'], row['row'], *numbered, row['split'])})"
    if row["status"] == "no twin":
        return f"{name}: the store has it from other data or settings, so it has no twin"
    allowed = f"{row['tolerance']:g} {row['unit']}".strip()
    return f"{name}: fresh {row['fresh']:.6g}, stored {row['stored']:.6g}, tolerance {allowed}"
