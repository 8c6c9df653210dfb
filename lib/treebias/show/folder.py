"""An output folder, in which treebias replaces only what it wrote and nobody has changed."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from treebias.errors import FormatError, InputError
from treebias.jobs.files import file_digest, locked, read_json, replacing, write_json
from treebias.jobs.job import Record
from treebias.jobs.messages import note
from treebias.study.store import Store
from treebias.study.twins import TABLES

FORMAT = 2  # of the list of files. Format 1 had a list for each notebook, without checksums.
HIDDEN = ".treebias"
_RESULTS = ["results/jobs.json", *(f"results/{table}.csv" for table in TABLES)]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self._list = path, path / HIDDEN / "files.json"

    def written(self) -> dict[str, list[str]]:
        """The checksums that each file may have from treebias, by its path below the folder."""
        try:
            if self._list.exists():
                return dict(read_json(self._list, FORMAT)["files"])
            return self._from_format_1()
        except (FormatError, KeyError, TypeError) as error:
            file, line = getattr(error, "file", self._list), getattr(error, "line", 1)
            raise FormatError(str(file), line, "damaged", "choose another folder") from None

    def check(self, patterns: Iterable[str]) -> None:
        """Refuse the folder if it has someone else's file where treebias would write."""
        written, advice = self.written(), "move it, or choose another folder"
        for path in (p for pattern in (*patterns, *_RESULTS) for p in self.path.glob(pattern)):
            if (name := self._name(path)) not in written:
                raise InputError(f"{path}: not from a treebias run; {advice}")
            if name in _RESULTS and file_digest(path) not in written[name]:
                raise InputError(f"{path}: was changed, and a run would add to it; {advice}")

    def write(self, files: Mapping[str, bytes | str]) -> dict[str, Path]:
        """Says where each went: a file that the user changed stays, and ours goes beside it."""
        with locked(self.path / HIDDEN):
            written, new, contents = self._listed(), {}, {}
            for name, content in files.items():
                data = (
                    content.encode(errors="backslashreplace")
                    if isinstance(content, str)
                    else content
                )
                checksum, path = hashlib.sha256(data).hexdigest(), self.path / name
                while not self._is_ours(path, written):
                    note(f"{path} was changed, so it stays, and the new one goes beside it.")
                    path = path.with_suffix(f".new{path.suffix}")
                new[self._name(path)], contents[path] = [checksum], data
            # Both the old and the new count as ours until all are written, in case we are killed.
            self._save(written | {name: written.get(name, []) + own for name, own in new.items()})
            for path, data in contents.items():
                with replacing(path) as temporary:
                    temporary.write_bytes(data)
            self._save(written | new)
        return dict(zip(files, contents, strict=True))

    def keep(self, records: Mapping[str, Record]) -> None:
        """Add these to `results/`, which has the store's format."""
        with locked(self.path / HIDDEN / "results"), tempfile.TemporaryDirectory() as scratch:
            Store(Path(scratch)).merge(Store(self.path / "results").records)
            if Store(Path(scratch)).merge(records, overwrite=True):
                files = [*Path(scratch).glob("*.csv"), Path(scratch, "jobs.json")]
                self.write({f"results/{file.name}": file.read_bytes() for file in files})

    def remove(self, below: str) -> None:
        """The unchanged files that treebias wrote there."""
        written = self.written()
        for path in sorted((self.path / below).rglob("*"), reverse=True):
            if path.is_file() and self._is_ours(path, written):
                path.unlink()
            with suppress(OSError):  # it is a file, or not empty
                path.rmdir()
        with suppress(OSError):
            (self.path / below).rmdir()

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _is_ours(self, path: Path, written: Mapping[str, list[str]]) -> bool:
        return not path.exists() or file_digest(path) in written.get(self._name(path), [])

    def _save(self, written: Mapping[str, list[str]]) -> None:
        write_json(self._list, FORMAT, {"files": written})

    def _listed(self) -> dict[str, list[str]]:
        """Format 1 knows a change only by its time, so its files are copied before any goes."""
        written = self.written()
        for name in () if self._list.exists() else written:
            with replacing(self.path / HIDDEN / "earlier" / name) as temporary:
                shutil.copyfile(self.path / name, temporary)
        return written

    def _from_format_1(self) -> dict[str, list[str]]:
        """A file that is newer than the last of the lists has been changed since."""
        if not (lists := [*(self.path / HIDDEN).glob("*.json")]):
            return {}
        ended = max(path.stat().st_mtime for path in lists) + 2  # the report follows its list
        names = {name for path in lists for name in read_json(path, 1)["files"]}
        names |= {*_RESULTS} if (self.path / _RESULTS[0]).exists() else set()
        return {
            name: [file_digest(path)] if path.stat().st_mtime <= ended else []
            for name in names
            if (path := self.path / name).is_file() and ".." not in name.split("/")
        }
