"""Setting each number that was computed here beside the stored one from the same job."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from statistics import fmean

import pandas as pd

from treebias.engine.jobs.files import digest
from treebias.engine.jobs.job import Job, Record, Row, with_ancestors
from treebias.engine.study.scale import Allowance, Scale, Tolerances
from treebias.engine.study.store import place, records_in_store, stored_at
from treebias.engine.values import joined

UNMATCHED = "no twin"  # the status of a job or row that should be in the store, and is not
FAILURES = ("differs", UNMATCHED)  # of the statuses that a row can have
COLUMNS = ["condition", "seed", "step", "split", "measure", "stored", "fresh", "difference %"]
COLUMNS += ["row", "kind", "off by", "tolerance", "unit", "status", "job"]
NO_DRIFT = pd.DataFrame(columns=COLUMNS)

_STEP_AND_SPLIT = ("step", "split")  # these tell rows apart in any table that has them
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_OTHER_CHOICE = 3  # times its tolerance, past which not even another choice explains a difference


def compare(jobs: Iterable[Job], local: Mapping[str, Record], scale: Scale) -> pd.DataFrame:
    """Give a row for each `local` number that is stored too, and for each job that is not."""
    stored, rows = stored_at(scale), []
    for job in jobs:
        if job.key not in local:
            continue
        about_job = _describe(job)
        if job.key not in stored:
            is_missed = is_stored_under_another_key(job, scale) and not job.rests_on_user_input
            status = UNMATCHED if is_missed else "new"
            rows.append(about_job | {"measure": job.kind, "status": status})
            continue
        is_fresh = local[job.key].is_fresh
        used_other_device = _used_other_device(job, local, stored)
        for row in _compare_tables(stored[job.key], local[job.key], about_job, scale.tolerances):
            if not is_fresh:
                row["status"] = "reused"
            elif used_other_device and row["status"] == "differs":
                row["status"] = "other device"
            rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS).astype({"stored": float, "fresh": float})


def is_stored_under_another_key(job: Job, scale: Scale) -> bool:
    """Tell whether the store, which lacks this job, holds one of its kind with its labels."""
    wanted = place(job.identity, job.labels)

    def namesakes(store: str) -> list[Record]:
        records = records_in_store(store).values()
        return [record for record in records if place(record.identity, record.labels) == wanted]

    if namesakes(scale.name):
        return True
    if job.parents:
        return False
    # A job that only reads data may have the same settings at both scales.
    settings = digest(job.identity["settings"])
    return any(
        digest(record.identity["settings"]) == settings for record in namesakes(scale.shared_store)
    )


def _describe(job: Job) -> Row:
    """Give the cells that all of a job's rows start with."""
    other_labels = [
        value for name, value in job.labels.items() if name not in ("condition", "seed")
    ]
    about: Row = {"condition": "", "seed": "", **job.labels, "step": "", "split": ""}
    return about | {"job": job.key, "row": joined(*other_labels)}


def _used_other_device(job: Job, local: Mapping[str, Record], stored: Mapping[str, Record]) -> bool:
    """Tell whether this job or an ancestor ran on another device than the stored one did.

    A GPU draws other random numbers for dropout, and so it trains another model.
    """
    keys = {ancestor.key for ancestor in with_ancestors([job])}
    return any(
        _device(local[key]) != _device(stored[key])
        for key in keys
        if key in local and key in stored
    )


def _device(record: Record) -> str:
    return str(record.provenance.get("device", "cpu"))


def _compare_tables(
    stored: Record, local: Record, about_job: Row, tolerances: Tolerances
) -> Iterator[Row]:
    """Pair the rows of two records of one job, and yield a comparison for each of their cells."""
    for table in stored.tables | local.tables:
        names = tolerances.row_names(table)
        stored_rows = _by_name(stored.tables.get(table, []), names)
        local_rows = _by_name(local.tables.get(table, []), names)
        for key, row in (stored_rows | local_rows).items():
            about = about_job | {name: row[name] for name in _STEP_AND_SPLIT if name in row}
            about["row"] = joined(about_job["row"], *(row[name] for name in names))
            if key not in stored_rows or key not in local_rows:
                yield about | {"measure": table, "status": UNMATCHED}
                continue
            pair = stored_rows[key], local_rows[key]
            for comparison in _compare_cells(table, *pair, tolerances, about["condition"]):
                yield about | comparison


def _by_name(rows: Iterable[Row], names: Sequence[str]) -> dict[tuple[object, ...], Row]:
    return {tuple(row.get(name) for name in (*_STEP_AND_SPLIT, *names)): row for row in rows}


def _compare_cells(
    table: str, stored: Row, local: Row, tolerances: Tolerances, condition: object
) -> Iterator[Row]:
    chose_otherwise = any(stored.get(column) != local.get(column) for column in tolerances.choices)
    naming_columns = (*_STEP_AND_SPLIT, *tolerances.row_names(table))
    for column in stored:
        allowance = tolerances.allowance(table, column, stored, condition)
        if column in naming_columns or allowance is None:
            continue
        pairs = _numbers_in(stored[column], local.get(column, ""))
        if not pairs:
            continue
        differences = [_difference(*pair, allowance) for pair in pairs]
        # A cell with many numbers is judged by their mean distance, and shown by the furthest.
        furthest = max(differences, key=itemgetter("off by"))
        distance = fmean(float(difference["off by"]) for difference in differences)
        if distance <= allowance.most:
            status = "agrees"
        elif chose_otherwise and distance <= _OTHER_CHOICE * allowance.most:
            status = "other choice"
        else:
            status = "differs"  # as NaN does
        measure = table if table == column else f"{table} {column}"
        yield furthest | {"measure": measure, "off by": distance, "status": status}


def _numbers_in(stored: float | str, fresh: float | str) -> list[tuple[float, float]]:
    """Pair the numbers in two cells. If the cells are text, all else in them must be equal."""
    if not isinstance(stored, str) and not isinstance(fresh, str):
        return [(stored, fresh)]
    old, new = str(stored), str(fresh)
    if _NUMBER.split(old) != _NUMBER.split(new):
        return [(math.nan, math.nan)]
    pairs = zip(_NUMBER.findall(old), _NUMBER.findall(new), strict=True)
    return [(float(first), float(second)) for first, second in pairs]


def _difference(stored: float, fresh: float, allowance: Allowance) -> Row:
    if stored:
        percent = 100 * (fresh / stored - 1)
    elif fresh == stored:
        percent = 0.0
    else:
        percent = math.nan
    distance = abs(percent if allowance.unit == "%" else fresh - stored)
    return {
        "stored": stored,
        "fresh": fresh,
        "difference %": percent,
        "off by": allowance.in_units(distance),
        "kind": allowance.kind,
        "tolerance": allowance.most,
        "unit": allowance.unit,
    }
