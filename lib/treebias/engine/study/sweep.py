"""A run's rows, each with its settings and its source; and those of several runs as one table."""

import glob
import hashlib
import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from treebias.core.errors import FormatError, InputError, unknown_name
from treebias.engine.jobs.changes import settle
from treebias.engine.jobs.files import check_format
from treebias.engine.jobs.job import Job, Row, with_ancestors
from treebias.engine.lines import read_lines
from treebias.engine.study.csv_files import as_csv, unguarded
from treebias.engine.study.folder import FAILED, Folder, Written
from treebias.engine.study.study import Study
from treebias.engine.values import base_names, joined
from treebias.presets.scales import Scale

FORMAT = 1
ROWS = "rows"  # in a run's folder, with a folder for each notebook


def rows_of(
    studies: Sequence[Study],
    claims: Iterable[Row],
    settings: Sequence[str],
    parameters: Mapping[str, Any],
    hide: Callable[[Any], Any],
) -> dict[str, str]:
    """A notebook's CSV files by name. Each row has the settings of its own job."""

    def about(scale: Scale) -> Row:
        values = {"scale": scale.name} | {name: scale.shown(name) for name in settings}
        taken = {*values, "run", "notebook", "format", "condition", "source", "job"}
        values |= {"your_" * (k in taken) + k: base_names(own) for k, own in parameters.items()}
        return hide({name: _as_cell(own) for name, own in values.items()} | {"format": FORMAT})  # type: ignore[no-any-return]

    tables: dict[str, dict[object, Row]] = {}
    for study in studies:
        shown = with_ancestors(job for seed in study.seeds for _, job in study.shown(seed))
        of_job = {job.key: _scale_of(job) or study.scale for job in shown}
        of_scale = {scale: about(scale) for scale in {*of_job.values()}}
        for name, rows in study.numbers().items():
            for row in rows:
                own = row | of_scale[of_job[str(row["job"])]] | row
                tables.setdefault(name, {})[*row.items()] = own
    for table in tables.values():  # one study may read a job that another has recomputed
        here = {(r["condition"], r["job"]) for r in table.values() if r["source"] != "stored"}
        for key, row in [*table.items()]:
            if row["source"] == "stored" and (row["condition"], row["job"]) in here:
                del table[key]
    for row in claims if studies else ():
        own = {name: _as_cell(value) for name, value in row.items() if name != "jobs"}
        tables.setdefault("claims", {})[*own.items()] = own | about(studies[0].scale) | own
    return {f"{name}.csv": as_csv([*rows.values()]) for name, rows in tables.items()}


def read_runs(
    runs: str | PurePath | Iterable[str | PurePath], table: str = "perplexity"
) -> pd.DataFrame:
    """The rows of these runs' folders, after the columns `run` and `notebook`.

    A name may have `*` in it. A job that two notebooks of a run share is given once.
    """
    parts, names = [], set[str]()
    for run in (folders := _folders([runs] if isinstance(runs, str | PurePath) else runs)):
        names |= {path.stem for path in run.glob(f"{ROWS}/*/*.csv")}
        is_unique = [own.name for own in folders].count(run.name) == 1
        seen: set[object] = set()
        written = Folder(run).written()
        for path in sorted(own for own in run.glob(f"{ROWS}/*/*.csv") if own.stem == table):
            text = "".join(f"{line}\n" for _, line in read_lines(path))
            rows = _parsed(text, path)
            if written:  # a copy of the folder may have left out its hidden list
                _check_unchanged(text, path, written.get(path.relative_to(run).as_posix()))
            if "job" in rows:
                jobs = pd.Series(list(zip(rows.condition, rows.seed, rows.job, strict=True)))
                rows, seen = rows[~jobs.isin(seen)], seen | {*jobs}
            first = pd.DataFrame(
                {"run": run.name if is_unique else str(run), "notebook": path.parent.name},
                rows.index,
            )
            parts.append(first.join(rows))
    if not parts:
        raise unknown_name("table", table, sorted(names))
    return pd.concat([own for own in parts if len(own)], ignore_index=True)


def _folders(runs: Iterable[str | PurePath]) -> list[Path]:
    found = []
    for run in runs:
        path = Path(run).expanduser()
        matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path))))  # noqa: PTH207
        if not (folders := [own for own in matches if own.is_dir()]):
            raise InputError(f"{run}: no such folder")
        found += folders
    for folder in found:
        settle(folder)
        if (folder / FAILED / "index.html").exists():
            raise InputError(
                f"{folder}: the latest run into this folder failed, so it has no rows of that run. "
                f"Run it again, or delete {folder / FAILED} to read the rows of the run before."
            )
        if not (folder / ROWS).is_dir():
            raise InputError(
                f"{folder}: holds no {ROWS}/. Run it again, which reuses its finished jobs."
            )
    if not found:
        raise InputError("there is no run to read")
    return list(dict.fromkeys(found))


def _check_unchanged(text: str, path: Path, written: Written | None) -> None:
    if not written or hashlib.sha256(text.encode()).hexdigest() != written.checksum:
        raise FormatError(
            str(path),
            1,
            "changed_rows",
            "this file is not as the run wrote it, perhaps because a spreadsheet saved it again. "
            "Repeat the run, which reuses its finished jobs, or read the file with pandas",
        )


def _parsed(text: str, path: Path) -> pd.DataFrame:
    try:
        # An arm may be called None, or 1.
        rows = pd.read_csv(
            io.StringIO(text),
            keep_default_na=False,
            na_values=[""],
            dtype={"condition": str, "format": int},  # a row that is cut short has no format
            low_memory=False,
        )
        check_format(path, int(rows["format"].max()), FORMAT)
    except (KeyError, ValueError, TypeError) as error:
        if isinstance(error, InputError):
            raise
        raise FormatError(
            str(path), 1, "damaged", "these are not the rows that a run wrote"
        ) from None
    return rows.drop(columns="format").map(unguarded).reset_index(drop=True)


def _scale_of(job: Job) -> Scale | None:
    return job.scale or next(filter(None, map(_scale_of, job.parents.values())), None)


def _as_cell(value: Any) -> int | float | str:
    if isinstance(value, list | tuple):
        return joined(*value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return value if type(value) in (int, float) else str(value)
