"""A job's folder: running the job in it, and telling whether it is finished and whole."""

import pkgutil
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from treebias.core.errors import DivergenceError, FormatError, InputError, finite
from treebias.engine.jobs.code import code_digest
from treebias.engine.jobs.files import (
    digest,
    file_digest,
    locked,
    move,
    naming,
    read_json,
    write_json,
)
from treebias.engine.jobs.job import Job, JobError, Record, Tables
from treebias.engine.jobs.provenance import provenance

FORMAT = 1
CHECKPOINT = "checkpoint.pt"  # in the scratch folder
_RECORD = "job.json"


class Assisted(Exception):
    """Ends a job's function in an assisting process, once the shared training is over."""


@dataclass
class Workspace:
    """Where one job works. A job's function takes this, then its settings and data by name."""

    root: Path
    job: Job
    # Set by a forced run: only work done under this label counts, so each job is redone once.
    rerun: str = ""
    renew: bool = False  # only the work of this very code counts
    details: dict[str, Any] = field(default_factory=dict)  # added to the provenance
    assisting: bool = False  # this process only shares the training, and writes nothing
    _reported: float = 0.0
    _is_running: bool = False

    @property
    def folder(self) -> Path:
        return self.root / self.job.key

    @property
    def output(self) -> Path:
        """The files that the job leaves for others. It writes them apart, until all are whole."""
        return (self.scratch if self._is_running else self.folder) / "output"

    @property
    def scratch(self) -> Path:
        """Files that outlive an interruption, and go when the job is finished."""
        return self.folder / "scratch"

    def parent(self, name: str) -> Path:
        return Workspace(self.root, self.job.parents[name]).output

    def parent_tables(self, name: str) -> Tables:
        return self._parent_record(name).tables

    def _parent_record(self, name: str) -> Record:
        record = Workspace(self.root, self.job.parents[name]).record()
        if not record:
            raise JobError(f"{self.parent(name)}: damaged; start the run again")
        return record

    def report(self, share: float, status: str = "") -> None:
        """Tell whoever waits, in any process, how far the job has come, and how it is going."""
        if not self.assisting and time.monotonic() - self._reported > 0.5:
            self._reported = time.monotonic()
            with suppress(OSError):  # a full disk need not stop the work
                (self.scratch / "progress").write_text(f"{share:.4f} {status}", encoding="ascii")

    def progress(self) -> float:
        return self.status()[0]

    def status(self) -> tuple[float, str]:
        with suppress(OSError, ValueError):
            share, _, status = (
                (self.scratch / "progress").read_text(encoding="ascii").partition(" ")
            )
            return float(share), status
        return 0.0, ""

    def is_damaged(self) -> bool:
        return (self.folder / _RECORD).exists() and not Workspace(self.root, self.job).record()

    def record(self) -> Record | None:
        """The result, if the job is finished and its files are as it left them."""
        try:
            saved = read_json(self.folder / _RECORD, FORMAT)
            # Labels are not in the key, so whoever ran the job first may have had others.
            record = Record(**saved["record"] | {"labels": self.job.labels})
            whole = saved["checksum"] == digest(saved["record"]) and all(
                file_digest(self.output / name) == checksum
                for name, checksum in saved["files"].items()
            )
            if not self.job.functions.issubset(record.sources):
                record.provenance["code"] = "other"  # another function has taken over this key
            counts = self.rerun in ("", saved["rerun"]) and (record.is_fresh or not self.renew)
            counts &= self.job.may_diverge or "diverged" not in record.provenance
            return record if whole and counts else None
        except (FileNotFoundError, FormatError, KeyError, TypeError):
            return None

    def files(self) -> list[Path]:
        """Of a finished job: its output, and then its record."""
        record = self.folder / _RECORD
        return [*(self.output / name for name in read_json(record, FORMAT)["files"]), record]

    def run(self) -> Record:
        """Do the job, unless another run that shares the folder does it first."""
        with locked(self.folder):
            if record := self.record():
                return record
            function = self._function()
            sources = self.job.sources()
            code = code_digest(*sources)
            is_fresh = self._prepare(code) and all(
                self._parent_record(name).is_fresh for name in self.job.parents
            )
            began = time.monotonic()
            tables = self._checked(function)
            facts = provenance(time.monotonic() - began) | self.details
            facts["code"] = code if is_fresh else "mixed"
            facts["sources"] = " ".join(sources)
            record = Record(self.job.labels, self.job.identity, facts, tables)
            self._finish(record)
            return record

    def assist(self) -> None:
        """Train alongside the process that calls `run`."""
        self.assisting = True
        with suppress(Assisted, DivergenceError):  # the first process finds the same
            if not self.record():
                self._function()()

    def _checked(self, function: Callable[[], Tables]) -> Tables:
        self._is_running, tables = True, {}
        try:
            with naming(self.folder):
                tables = function()
        except DivergenceError as error:
            if not self.job.may_diverge:
                raise
            self.details["diverged"] = str(error)
        finally:
            self._is_running = False
        if changed := self.job.changed_data():
            shutil.rmtree(self.scratch, ignore_errors=True)  # its checkpoint is of those data
            raise InputError(f"its {changed[0]} changed while this run waited; start it again")
        for name, rows in tables.items():
            numbers = [value for row in rows for value in row.values() if isinstance(value, float)]
            finite(np.array(numbers), f"its table {name}")
        return tables

    def _function(self) -> Callable[[], Tables]:
        named = self.job.function
        function = pkgutil.resolve_name(named) if isinstance(named, str) else named
        return partial(function, self, **self.job.settings, **self.job.data)

    def _prepare(self, code: str) -> bool:
        """Make room for the work, and say whether all that it resumes from is this code's.

        An earlier result stays: another run may be reading it, and this one may be stopped.
        """
        # One mark for the forced run, so that its job resumes when requeued, and one for the code.
        begun, ours = self.scratch / f"begun{self.rerun}", self.scratch / f"code-{code}"
        is_ours = ours.exists()
        if (self.rerun and not begun.exists()) or (self.renew and not is_ours):
            shutil.rmtree(self.scratch, ignore_errors=True)
        is_ours = is_ours or not (self.scratch / CHECKPOINT).exists()
        shutil.rmtree(self.scratch / "output", ignore_errors=True)
        for leftover in (*self.scratch.glob(".*.tmp"), *self.scratch.glob("code-*")):
            leftover.unlink()
        (self.scratch / "output").mkdir(parents=True)
        begun.touch()
        self.report(self.progress())  # what an earlier attempt had left to go no longer holds
        self._reported = 0.0
        if is_ours:
            ours.touch()
        return is_ours

    def _finish(self, record: Record) -> None:
        files, earlier = _checksums(self.scratch / "output"), _checksums(self.output)
        self.output.mkdir(exist_ok=True)
        for name in earlier.keys() - files.keys():
            (self.output / name).unlink()
        for name, _ in files.items() - earlier.items():
            (self.output / name).parent.mkdir(parents=True, exist_ok=True)
            move(self.scratch / "output" / name, self.output / name)
        content = asdict(record)
        saved = {"record": content, "checksum": digest(content), "files": files}
        write_json(self.folder / _RECORD, FORMAT, saved | {"rerun": self.rerun})
        shutil.rmtree(self.scratch, ignore_errors=True)


def _checksums(folder: Path) -> dict[str, str]:
    paths = filter(Path.is_file, sorted(folder.rglob("*")))
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}
