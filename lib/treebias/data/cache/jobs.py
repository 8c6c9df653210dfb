"""This finds the parts of the jobs folder, and names them by scale, kind of job, arm and seed."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from treebias.data.cache.parts import (
    Name,
    Part,
    as_step,
    files_below,
    first_edited,
    is_locked,
    read_index,
    sort_out,
    with_last,
)
from treebias.engine.jobs import workspace
from treebias.engine.jobs.files import LOCK
from treebias.engine.jobs.paths import project_dir
from treebias.engine.study import store

FINISHED, UNFINISHED = "jobs", "unfinished"  # the first step of a name
OTHER_SCALE = "other"  # the job serves every scale, or nothing says which one it is of
RUNNING = "it is running"

_KEY = re.compile(r"([a-z-]+)-[0-9a-f]{16}")
_NAMED_BY_CONTENT = re.compile(r"[0-9a-f]{64}\.(npy|txt)")
# For each folder of inputs that jobs share: its name for users, and the cost of getting it back.
_INPUTS = {
    "shapes": ("encoded-trees", "encoding the treebanks again"),
    "pieces": ("text-to-parse", "cutting the text into pieces again"),
}


@dataclass(frozen=True)
class JobFolder:
    """This is what a job's folder says about the job, without the settings that would build it."""

    path: Path
    saved: dict[str, Any]  # the content of job.json, which is empty until the job has finished
    about: dict[str, Any]  # its scale, labels and ancestors, as far as they are known
    is_running: bool

    @property
    def scale(self) -> str:
        return as_step(self.about.get("scale") or OTHER_SCALE)

    @property
    def name(self) -> Name:
        labels = self.about.get("labels", {})
        steps = [self.scale, self.path.name.rpartition("-")[0]]
        if labels.get("condition"):
            steps.append(as_step(labels["condition"]))
        if "seed" in labels:
            steps.append(as_step(f"seed-{labels['seed']}"))
        return tuple(steps)

    def parts(self) -> Iterator[Part]:
        """Yield the finished result and the unfinished work. A stopped `--force` leaves both."""
        record_file, scratch = self.path / workspace.RECORD, self.path / "scratch"
        checksums = {
            self.path / "output" / name: checksum
            for name, checksum in self.saved.get("files", {}).items()
        }
        drafts = set(files_below(scratch))
        written = {*checksums, *drafts, *files_below(self.path / "slurm")}
        written.add(self.path / workspace.ABOUT)
        if self.saved:
            written.add(record_file)
        files, kept_because = sort_out(self.path, written)
        if self.is_running:
            kept_because = RUNNING
        part = partial(Part, folder=self.path, kept_because=kept_because, locked_folder=self.path)

        if self.saved:
            facts = self.saved["record"]["provenance"]
            yield part(
                (FINISHED, *self.name),
                files=with_last([file for file in files if file not in drafts], record_file),
                seconds=facts["seconds"],
                is_resumed=facts.get("resumed", False),
                find_edit=partial(first_edited, checksums),
            )
            files = [file for file in files if file in drafts]
        if files or self.is_running:
            progress, _ = workspace.status_in(scratch)
            yield part((UNFINISHED, *self.name), files=files, progress=progress)


def job_folders(root: Path) -> list[JobFolder]:
    folders = []
    for path in sorted(root.glob("*")):
        is_marked = (path / LOCK).exists() or (path / workspace.RECORD).exists()
        if _KEY.fullmatch(path.name) and is_marked:
            saved = _read_record(path)
            about = read_index(path / workspace.ABOUT, workspace.ABOUT_FORMAT)
            about = about or _about_from_elsewhere(path.name, saved)
            is_running = (path / "scratch").exists() and is_locked(path)
            folders.append(JobFolder(path, saved, about, is_running))
    return folders


def job_parts(root: Path, folders: Collection[JobFolder]) -> Iterator[Part]:
    """Yield the parts of the jobs folder. Those that a run may still need are marked as kept."""
    running = [folder for folder in folders if folder.is_running]
    for folder in folders:
        is_needed = any(_may_need(job, folder) for job in running)
        for part in folder.parts():
            yield needed(part) if is_needed else part
    for folder_name, (name, cost) in _INPUTS.items():
        files = [
            file
            for file in files_below(root / folder_name)
            if _NAMED_BY_CONTENT.fullmatch(file.name) and not file.is_symlink()
        ]
        if files:
            part = Part((FINISHED, OTHER_SCALE, name), root / folder_name, files, cost)
            yield needed(part) if running else part


def needed(part: Part) -> Part:
    """Mark a part as one that a run, which is under way, may yet read."""
    return replace(part, kept_because=part.kept_because or "a run that is under way may need it")


def _may_need(running: JobFolder, other: JobFolder) -> bool:
    """Tell whether a running job, or one that waits in the same run, may read another's files."""
    if OTHER_SCALE in (running.scale, other.scale) or running.scale == other.scale:
        return True
    return other.path.name in running.about.get("ancestors", ())


def _read_record(folder: Path) -> dict[str, Any]:
    saved = read_index(folder / workspace.RECORD, workspace.FORMAT)
    return saved if workspace.has_whole_record(saved) else {}


def _about_from_elsewhere(key: str, saved: dict[str, Any]) -> dict[str, Any]:
    """Describe a job that has no about.json, as one from a bundle or from an earlier release."""
    stored = {scale: jobs[key] for scale, jobs in _stored_jobs().items() if key in jobs}
    entry: dict[str, Any] = saved.get("record") or next(iter(stored.values()), {})
    labels = entry.get("labels", {})
    # A job without a seed, such as tokenizing a text, can serve other scales than its store's.
    if len(stored) == 1 and "seed" in labels:
        return {"labels": labels, "scale": next(iter(stored))}
    return {"labels": labels}


@cache
def _stored_jobs() -> dict[str, dict[str, Any]]:
    """Give the index of each scale's store. Its tables are not needed, and take longer to read."""
    indexes = (project_dir() / "data" / "results").glob("*/jobs.json")
    return {path.parent.name: read_index(path, store.FORMAT).get("jobs", {}) for path in indexes}
