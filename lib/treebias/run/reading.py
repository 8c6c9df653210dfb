"""Reading the rows that several runs have written, as one table."""

import glob
import hashlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

import pandas as pd

from treebias.core.errors import FormatError, InputError, unknown_name
from treebias.engine.jobs.changes import settle
from treebias.engine.jobs.files import check_format
from treebias.engine.lines import read_lines
from treebias.engine.study.csv_files import unguarded
from treebias.engine.study.folder import FAILED, Folder, Written
from treebias.engine.study.sweep import FORMAT, ROWS

_TABLE_FILES = f"{ROWS}/*/*.csv"


def read_runs(
    runs: str | PurePath | Iterable[str | PurePath], table: str = "perplexity"
) -> pd.DataFrame:
    """Give a table's rows from the folders of these runs, after the columns `run` and `notebook`.

    A name may have `*` in it. A job that two notebooks of a run share is given once.
    """
    folders = _folders([runs] if isinstance(runs, str | PurePath) else runs)
    names = [folder.name for folder in folders]
    parts = []
    for folder in folders:
        run = folder.name if names.count(folder.name) == 1 else str(folder)
        for notebook, rows in _rows_by_notebook(folder, table):
            first_columns = pd.DataFrame({"run": run, "notebook": notebook}, rows.index)
            parts.append(first_columns.join(rows))
    if not parts:
        tables = {path.stem for folder in folders for path in folder.glob(_TABLE_FILES)}
        raise unknown_name("table", table, sorted(tables))
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


def _folders(runs: Iterable[str | PurePath]) -> list[Path]:
    """Find the folders that these names or patterns stand for, and check that each has rows."""
    folders = []
    for run in runs:
        path = Path(run).expanduser()
        matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path))))  # noqa: PTH207
        matching_folders = [match for match in matches if match.is_dir()]
        if not matching_folders:
            raise InputError(f"{run}: no such folder")
        folders += matching_folders
    if not folders:
        raise InputError("there is no run to read. Name a run's folder, such as runs/laptop.")
    for folder in folders:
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
    return list(dict.fromkeys(folders))


def _rows_by_notebook(folder: Path, table: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each notebook's name and its rows of the table, without jobs that came before."""
    written = Folder(folder).written()
    seen_jobs: set[object] = set()
    for path in sorted(folder.glob(_TABLE_FILES)):
        if path.stem != table:
            continue
        text = "".join(f"{line}\n" for _, line in read_lines(path))
        rows = _parsed(text, path)
        if written:  # a copy of the folder may have left out its hidden list
            _check_unchanged(text, path, written.get(path.relative_to(folder).as_posix()))
        if "job" in rows:
            jobs = pd.Series(list(zip(rows.condition, rows.seed, rows.job, strict=True)))
            rows = rows[~jobs.isin(seen_jobs)]
            seen_jobs.update(jobs)
        yield path.parent.name, rows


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
        version = int(rows["format"].max())
    except (KeyError, ValueError, TypeError):
        detail = "these are not the rows that a run wrote. Repeat the run to write them again"
        raise FormatError(str(path), 1, "damaged", detail) from None
    check_format(path, version, FORMAT)
    return rows.drop(columns="format").map(unguarded).reset_index(drop=True)
