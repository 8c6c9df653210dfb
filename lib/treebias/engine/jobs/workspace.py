"""A job's folder: running the job in it, and telling whether it is finished and whole."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from treebias import __version__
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
from treebias.engine.jobs.job import Job, JobError, Record, Tables, with_ancestors
from treebias.engine.jobs.origins import ANY_FINISHED, Origins
from treebias.engine.jobs.provenance import commit, provenance

FORMAT = 1
CHECKPOINT = "checkpoint.pt"  # in the scratch folder
RECORD = "job.json"
ABOUT = "about.json"  # it names the work for `treebias cache`, before there is a record
ABOUT_FORMAT = 1


class Assisted(Exception):
    """This ends a job's function in an assisting process, once the shared training is over."""


@dataclass
class Workspace:
    """One job works here. Its function takes this, and then its settings and data by name."""

    root: Path
    job: Job
    origins: Origins = ANY_FINISHED  # says which earlier work in this folder counts
    details: dict[str, Any] = field(default_factory=dict)  # added to the provenance
    assisting: bool = False  # this process only shares the training, and writes nothing
    _last_report: float = 0.0
    _is_running: bool = False

    @property
    def folder(self) -> Path:
        return self.root / self.job.key

    @property
    def output(self) -> Path:
        """Give the folder for the files that the job leaves, which is a draft while it runs."""
        if self._is_running:
            return self.scratch / "output"
        return self.folder / "output"

    @property
    def scratch(self) -> Path:
        """Give the folder for files that outlive an interruption, and go when the job is done."""
        return self.folder / "scratch"

    def parent(self, name: str) -> Path:
        """Give the folder with the files that the parent of this name has left."""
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
        if not self.assisting and time.monotonic() - self._last_report > 0.5:
            self._last_report = time.monotonic()
            with suppress(OSError):  # a full disk need not stop the work
                (self.scratch / "progress").write_text(f"{share:.4f} {status}", encoding="ascii")

    def progress(self) -> float:
        share, _ = self.status()
        return share

    def status(self) -> tuple[float, str]:
        """Give the share that is done and the status, as the job last reported them."""
        return status_in(self.scratch)

    def is_damaged(self) -> bool:
        return (self.folder / RECORD).exists() and not Workspace(self.root, self.job).record()

    def record(self) -> Record | None:
        """Give the job's result if it is finished, is as the job left it, and counts as done."""
        try:
            saved = read_json(self.folder / RECORD, FORMAT)
            # Labels are not in the key, so whoever ran the job first may have had others.
            record = Record(**saved["record"] | {"labels": self.job.labels})
            if not self._is_whole(saved):
                return None
            if not self.job.functions.issubset(record.sources):
                record.provenance["code"] = "other"  # another function has taken over this key
            if "diverged" in record.provenance and not self.job.may_diverge:
                return None
            return record if self.origins.counts_as_done(record, saved["rerun"]) else None
        except (FileNotFoundError, FormatError, KeyError, TypeError):
            return None

    def files(self) -> list[Path]:
        """List the files of a finished job: its output, and then its record."""
        record = self.folder / RECORD
        names = read_json(record, FORMAT)["files"]
        return [*(self.output / name for name in names), record]

    def run(self) -> Record:
        """Do the job, unless another run that shares the folder does it first."""
        with locked(self.folder):
            if record := self.record():
                return record
            function = self._function()
            sources = self.job.sources()
            code = code_digest(*sources)
            resumes_other_code = self._prepare(code)
            self._describe()
            is_fresh = not resumes_other_code and all(
                self._parent_record(name).is_fresh for name in self.job.parents
            )
            began = time.monotonic()
            tables = self._call_and_check(function)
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

    def _is_whole(self, saved: dict[str, Any]) -> bool:
        """Tell whether the saved record and the output files still match their checksums."""
        if not has_whole_record(saved):
            return False
        return all(
            file_digest(self.output / name) == checksum for name, checksum in saved["files"].items()
        )

    def _call_and_check(self, function: Callable[[], Tables]) -> Tables:
        """Give the function's tables, unless its data have changed or a number is not finite."""
        tables: Tables = {}
        self._is_running = True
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
        return partial(self.job.function, self, **self.job.settings, **self.job.data)

    def _prepare(self, code: str) -> bool:
        """Make room for the work, and tell whether it resumes from a checkpoint of other code.

        An earlier result stays: another run may be reading it, and this one may be stopped.
        """
        # These empty files mark who began the work, so that a requeued job may resume it.
        run_mark = self.scratch / f"begun{self.origins.forced_run}"
        code_mark = self.scratch / f"code-{code}"
        is_same_code = code_mark.exists()
        is_of_earlier_run = bool(self.origins.forced_run) and not run_mark.exists()
        if is_of_earlier_run or (self.origins.needs_present_code and not is_same_code):
            shutil.rmtree(self.scratch, ignore_errors=True)
        resumes_other_code = not is_same_code and (self.scratch / CHECKPOINT).exists()

        shutil.rmtree(self.scratch / "output", ignore_errors=True)
        for leftover in (*self.scratch.glob(".*.tmp"), *self.scratch.glob("code-*")):
            leftover.unlink()
        (self.scratch / "output").mkdir(parents=True)
        run_mark.touch()
        if not resumes_other_code:
            code_mark.touch()
        self.report(self.progress())  # what an earlier attempt had left to go no longer holds
        self._last_report = 0.0
        return resumes_other_code

    def _describe(self) -> None:
        """Note what the job is, what it builds on, and which treebias has begun it."""
        scale = scale_of(self.job)
        about = {
            "scale": scale.name if scale else "",
            "labels": self.job.labels,
            "ancestors": [job.key for job in with_ancestors(self.job.parents.values())],
            "treebias": __version__,
            "commit": commit(),  # the record gets this one, even if the clone moves on meanwhile
        }
        write_json(self.folder / ABOUT, ABOUT_FORMAT, about)

    def _finish(self, record: Record) -> None:
        """Move the files that have changed into the output, and last write the record."""
        files, earlier = _checksums(self.scratch / "output"), _checksums(self.output)
        self.output.mkdir(exist_ok=True)
        for name in earlier.keys() - files.keys():
            (self.output / name).unlink()
        for name, _ in files.items() - earlier.items():
            (self.output / name).parent.mkdir(parents=True, exist_ok=True)
            move(self.scratch / "output" / name, self.output / name)
        content = asdict(record)
        saved = {"record": content, "checksum": digest(content), "files": files}
        write_json(self.folder / RECORD, FORMAT, saved | {"rerun": self.origins.forced_run})
        shutil.rmtree(self.scratch, ignore_errors=True)


def scale_of(job: Job) -> Any:
    """Give the scale that the job was made from, or else that of the first ancestor with one."""
    scale = job.scale
    for parent in job.parents.values():
        scale = scale or scale_of(parent)
    return scale


def has_whole_record(saved: dict[str, Any]) -> bool:
    """Tell whether the content of a job.json has a record that still matches its checksum."""
    return saved.get("checksum") == digest(saved.get("record"))


def status_in(scratch: Path) -> tuple[float, str]:
    """Read the share that is done, and the status, from a job's scratch folder."""
    with suppress(OSError, ValueError):
        share, _, status = (scratch / "progress").read_text(encoding="ascii").partition(" ")
        return float(share), status
    return 0.0, ""


def _checksums(folder: Path) -> dict[str, str]:
    paths = filter(Path.is_file, sorted(folder.rglob("*")))
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}
