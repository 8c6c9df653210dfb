"""A run's folder. New output arrives whole, and what it replaces moves to `earlier/`."""

import hashlib
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from treebias.core.errors import FormatError, InputError
from treebias.engine.jobs.changes import Change, as_bytes, changing, is_inside, settle
from treebias.engine.jobs.files import as_json, file_digest, read_json
from treebias.engine.jobs.job import Record
from treebias.engine.jobs.messages import note
from treebias.engine.study.store import Store, files_of_store

FORMAT = 3  # of the list of files
HIDDEN = ".treebias"
EARLIER = "earlier"
FAILED = "failed"  # holds the report of a run that failed, until another run succeeds

_LIST = f"{HIDDEN}/files.json"
_RESULTS = "results"
_RESULTS_INDEX = f"{_RESULTS}/jobs.json"
_REPORT = "index.html"


@dataclass(frozen=True)
class Written:
    """The folder's list says this about each file that treebias has written."""

    checksum: str
    notebook: str = ""  # the one that wrote it while running by itself; empty for `treebias run`
    run: str = ""  # differs each time that anything is run


class Folder:
    """This is the folder of one `treebias run`, or the `out_dir` of one run of a `notebook`.

    Notebooks that run by themselves can share a folder, as their files start with their names.
    """

    def __init__(self, path: Path, notebook: str = "") -> None:
        self.path, self._notebook, self._run = path, notebook, uuid.uuid4().hex[:12]

    def written(self) -> dict[str, Written]:
        """List the files that treebias has written here, by their paths below the folder."""
        settle(self.path)
        try:
            listed = _read_list(self.path)
        except (FormatError, KeyError, TypeError, IndexError, AttributeError) as error:
            file = getattr(error, "file", self.path / _LIST)
            line = getattr(error, "line", 1)
            detail = "this list of the folder's files cannot be read, so choose another folder"
            raise FormatError(str(file), line, "damaged", detail) from None
        return {
            name: entry
            for name, entry in listed.items()
            if is_inside(name) and (self.path / name).is_file()
        }

    def check(self, patterns: Iterable[str], tables: Iterable[str]) -> None:
        """Refuse the folder if it has someone else's file where treebias would write.

        That is wherever the `patterns` match, and in the files of these `tables` in `results/`.
        """
        results = [_RESULTS_INDEX, *(f"{_RESULTS}/{table}.csv" for table in tables)]
        matches = [path for pattern in (*patterns, *results) for path in self.path.glob(pattern)]
        # Another notebook may be writing here, and its list is whole only between two changes.
        with changing(self.path) if (self.path / HIDDEN).exists() else nullcontext():
            written = self.written()
            for path in matches:
                if path.exists() and path.relative_to(self.path).as_posix() not in written:
                    raise InputError(
                        f"{path}: not from a treebias run, and this run would write there. "
                        "Move the file, or choose another folder."
                    )

    def publish(
        self, files: Mapping[str, bytes | str], records: Mapping[str, Record] | None = None
    ) -> None:
        """Write all these files or none of them, and put the `records` in `results/`."""
        with changing(self.path) as change:
            written = self.written()
            outdated = {name for name, entry in written.items() if self._replaces(entry)}
            contents = {name: as_bytes(content) for name, content in files.items()}
            if records:
                kept = {} if _RESULTS_INDEX in outdated else self._records()
                if not kept:  # then `results/` starts anew
                    outdated |= {name for name in written if name.startswith(f"{_RESULTS}/")}
                for name, text in files_of_store(kept, records).items():
                    contents[f"{_RESULTS}/{name}"] = as_bytes(text)
            new = {name: self._entry(name, content) for name, content in contents.items()}
            outdated |= {name for name in new if self._is_in_the_way(name, new[name], written)}
            if (self.path / FAILED / _LIST).exists():  # a failed run's report moves aside whole
                outdated = {name for name in outdated if not name.startswith(f"{FAILED}/")}
                outdated.add(FAILED)
            earlier = self._set_aside(change, outdated, written)

            staying = {name: entry for name, entry in written.items() if name not in outdated}
            change.write(_LIST, _as_list(staying | new))
            # The report comes last, so a folder that has one is complete.
            for name in sorted(contents, key=lambda name: name == _REPORT):
                change.write(name, contents[name])
        if outdated:
            self._remove_empty_folders(outdated)
            note(f"The earlier output in {self.path} has moved to {earlier}.")

    def _replaces(self, entry: Written) -> bool:
        """Tell whether this run makes an earlier file outdated.

        A whole run replaces everything. A notebook replaces a whole run, and its earlier files.
        """
        is_affected = not self._notebook or entry.notebook in ("", self._notebook)
        return is_affected and entry.run != self._run

    def _entry(self, name: str, content: bytes) -> Written:
        checksum = hashlib.sha256(content).hexdigest()
        if self._notebook and name.startswith(f"{_RESULTS}/"):  # all notebooks add to these
            return Written(checksum, f"{_RESULTS}/")
        return Written(checksum, self._notebook, self._run)

    def _is_in_the_way(self, name: str, new: Written, written: Mapping[str, Written]) -> bool:
        """Tell whether a file must move aside. One that this run left as it is may be replaced."""
        path = self.path / name
        if not path.exists():
            return False
        unchanged = Written(file_digest(path), new.notebook, new.run)
        return written.get(name) != unchanged

    def _records(self) -> dict[str, Record]:
        try:
            return Store(self.path / _RESULTS).records
        except InputError:  # someone has edited them, so they are set aside like any changed file
            return {}

    def _set_aside(
        self, change: Change, names: Collection[str], written: Mapping[str, Written]
    ) -> str:
        """Move these to a new folder below `earlier/`, which can be read as any run's folder."""
        now = f"{EARLIER}/{datetime.now():%Y-%m-%d_%H-%M-%S}"
        earlier, number = now, 1
        while (self.path / earlier).exists():
            number += 1
            earlier = f"{now}_{number}"
        for name in sorted(names, key=lambda name: name != _REPORT):
            change.move(name, f"{earlier}/{name}")
        if listed := {name: written[name] for name in names if name in written}:
            change.write(f"{earlier}/{_LIST}", _as_list(listed))
        return earlier

    def _remove_empty_folders(self, names: Iterable[str]) -> None:
        folders = {folder for name in names for folder in Path(name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # it is not empty
                (self.path / folder).rmdir()


def _as_list(files: Mapping[str, Written]) -> str:
    return as_json(FORMAT, {"files": {name: asdict(files[name]) for name in sorted(files)}})


def _read_list(folder: Path) -> dict[str, Written]:
    """Read the list in any of its formats. Formats 1 and 2 do not say who wrote a file."""
    if (folder / _LIST).exists():
        entries = read_json(folder / _LIST, FORMAT)["files"]
        return {name: _as_written(entry) for name, entry in entries.items()}
    # Format 1 has a list for each notebook, and none for `results/`.
    lists = list((folder / HIDDEN).glob("*.json"))
    names = [name for path in lists for name in read_json(path, 1)["files"]]
    if lists and (folder / _RESULTS_INDEX).exists():
        names += [f"{_RESULTS}/{path.name}" for path in (folder / _RESULTS).glob("[!.]*")]
    return dict.fromkeys(names, Written(""))


def _as_written(entry: dict[str, str] | list[str]) -> Written:
    if isinstance(entry, list):  # format 2 has a list of checksums
        return Written(entry[-1] if entry else "")
    return Written(**entry)
