"""Setting each number that was computed here beside the stored one from the same job."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from statistics import fmean

import pandas as pd

from treebias.engine.jobs.files import digest
from treebias.engine.jobs.job import Job, Record, Row, with_ancestors
from treebias.engine.study.store import own_records, place, stored_at
from treebias.engine.study.tolerances import (
    CHOICES,
    CLOSED,
    FREE,
    SCORE,
    TABLES,
    Tolerance,
    tolerance_of,
)
from treebias.engine.values import joined

FAILURES = ("differs", "no twin")  # of the statuses that a row can have
COLUMNS = ["condition", "seed", "step", "split", "measure", "stored", "fresh", "difference %"]
COLUMNS += ["row", "kind", "off by", "tolerance", "unit", "status", "job"]
NO_DRIFT = pd.DataFrame(columns=COLUMNS)

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_OTHER_CHOICE = 3  # times its tolerance, past which not even another layer explains a difference


def compare(jobs: Iterable[Job], local: Mapping[str, Record], scale: str) -> pd.DataFrame:
    """Give a row for each number that is stored too, and for each job that is not."""
    stored, rows = stored_at(scale), []
    for job in (job for job in jobs if job.key in local):
        about = {"condition": "", "seed": "", **job.labels, "step": "", "split": "", "job": job.key}
        about["row"] = joined(*(v for k, v in job.labels.items() if k not in ("condition", "seed")))
        if job.key not in stored:
            status = "no twin" if has_lost_twin(job, scale) and not job.is_own else "new"
            rows.append(about | {"measure": job.kind, "status": status})
            continue
        # A GPU has random numbers of its own for dropout, and so trains another model.
        is_elsewhere = any(
            _device(local[step.key]) != _device(stored[step.key])
            for step in with_ancestors([job])
            if step.key in local and step.key in stored
        )
        for row in _compare_tables(stored[job.key], local[job.key], about, scale):
            if not local[job.key].is_fresh:
                row["status"] = "reused"
            elif is_elsewhere and row["status"] == "differs":
                row["status"] = "other device"
            rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS).astype({"stored": float, "fresh": float})


def has_lost_twin(job: Job, scale: str) -> bool:
    """Tell whether the store, which lacks this job, holds one of its kind with its labels."""
    wanted = place(job.identity, job.labels)
    if any(place(old.identity, old.labels) == wanted for old in own_records(scale).values()):
        return True
    # Another scale's settings may be the laptop's for a job that only reads data.
    return not job.parents and any(
        place(old.identity, old.labels) == wanted
        and digest(old.identity["settings"]) == digest(job.identity["settings"])
        for old in own_records("laptop").values()
    )


def _device(record: Record) -> str:
    return str(record.provenance.get("device", "cpu"))


def _compare_tables(stored: Record, local: Record, about: Row, scale: str) -> Iterator[Row]:
    for table in dict.fromkeys([*stored.tables, *local.tables]):
        names, _ = TABLES.get(table, ((), {}))
        old, new = (
            {tuple(row.get(name) for name in ("step", "split", *names)): row for row in rows}
            for rows in (stored.tables.get(table, []), local.tables.get(table, []))
        )
        for key in dict.fromkeys([*old, *new]):
            row = old.get(key) or new[key]
            where = about | {name: row[name] for name in ("step", "split") if name in row}
            where["row"] = joined(about["row"], *(row[name] for name in names))
            if key in old and key in new:
                for found in _compare_cells(table, old[key], new[key], scale, about["condition"]):
                    yield where | found
            else:
                yield where | {"measure": table, "status": "no twin"}


def _compare_cells(table: str, old: Row, new: Row, scale: str, condition: object) -> Iterator[Row]:
    names, _ = TABLES.get(table, ((), {}))
    chose_otherwise = any(old.get(column) != new.get(column) for column in CHOICES)
    for column, stored in old.items():
        tolerance, fresh = tolerance_of(table, column, old), new.get(column, "")
        if column in ("step", "split", *names) or tolerance is FREE:
            continue
        if not (pairs := _numbers_in(stored, fresh)):
            continue
        differences = [_difference(old, tolerance, *pair) for pair in pairs]
        # A cell with many numbers is judged by their mean distance, and shown by the furthest.
        found = max(differences, key=itemgetter("off by"))
        found["off by"] = fmean(float(difference["off by"]) for difference in differences)
        allowed = tolerance.at(scale, condition)
        if float(found["off by"]) <= allowed:
            status = "agrees"
        elif chose_otherwise and float(found["off by"]) <= _OTHER_CHOICE * allowed:
            status = "other choice"
        else:
            status = "differs"  # as NaN does
        measure = table if table == column else f"{table} {column}"
        yield found | {"measure": measure, "tolerance": allowed, "status": status}


def _numbers_in(stored: float | str, fresh: float | str) -> list[tuple[float, float]]:
    """Pair the numbers in two cells. If the cells are text, all else in them must be equal."""
    if not isinstance(stored, str) and not isinstance(fresh, str):
        return [(stored, fresh)]
    old, new = str(stored), str(fresh)
    if _NUMBER.split(old) != _NUMBER.split(new):
        return [(math.nan, math.nan)]
    pairs = zip(_NUMBER.findall(old), _NUMBER.findall(new), strict=True)
    return [(float(first), float(second)) for first, second in pairs]


def _difference(row: Row, tolerance: Tolerance, stored: float, fresh: float) -> Row:
    percent = 0.0 if fresh == stored else math.nan
    if stored:
        percent = 100 * (fresh / stored - 1)
    distance = abs(percent if tolerance.unit == "%" else fresh - stored)
    if tolerance is CLOSED:  # among few tokens, one or two may turn on a near tie
        distance = 100 * distance / max(float(row["tokens"]), 1000)
    if tolerance is SCORE:  # the mean of few items moves further, by the square root of their count
        distance *= math.sqrt(min(float(row["items"]), 1000) / 1000)
    return {
        "stored": stored,
        "fresh": fresh,
        "difference %": percent,
        "off by": distance,
        "kind": tolerance.kind,
        "unit": tolerance.unit,
    }
