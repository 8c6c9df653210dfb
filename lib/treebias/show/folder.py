"""An output folder, in which treebias replaces only what it wrote and nobody has changed."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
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

    def written(self) -> dict[str, str]:
        """The checksum of each file as treebias left it, by its path below the folder."""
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
        for path in (
            path for pattern in (*patterns, *_RESULTS) for path in self.path.glob(pattern)
        ):
            if (name := path.relative_to(self.path).as_posix()) not in written:
                if ".new." not in path.name:
                    raise InputError(f"{path}: not from a treebias run; {advice}")
            elif name in _RESULTS and file_digest(path) != written[name]:
                raise InputError(f"{path}: was changed, and a run would add to it; {advice}")

    def write(self, files: Mapping[str, bytes | str]) -> None:
        """A file that the user has changed stays, and the new one goes beside it."""
        with self._listing() as written:
            for name, content in files.items():
                data = (
                    content.encode(errors="backslashreplace")
                    if isinstance(content, str)
                    else content
                )
                checksum, path = hashlib.sha256(data).hexdigest(), self.path / name
                while path.exists() and file_digest(path) not in (
                    checksum,
                    written.get(self._name(path)),
                ):
                    path = path.with_suffix(f".new{path.suffix}")
                if path != self.path / name:
                    note(f"{self.path / name} was changed and is kept. The new one is {path.name}.")
                with replacing(path) as temporary:
                    temporary.write_bytes(data)
                written[self._name(path)] = checksum

    def keep(self, records: Mapping[str, Record]) -> None:
        """Add these to `results/`, which has the store's format."""
        with self._listing() as written:
            Store(self.path / "results").merge(records, overwrite=True)
            written |= {n: file_digest(self.path / n) for n in _RESULTS if (self.path / n).exists()}

    def remove(self, below: str) -> None:
        """The unchanged files that treebias wrote there."""
        with self._listing() as written:
            for path in sorted((self.path / below).rglob("*"), reverse=True):
                if path.is_file() and file_digest(path) == written.get(self._name(path)):
                    path.unlink()
                    del written[self._name(path)]
                with suppress(OSError):  # it is not empty
                    (path if path.is_dir() else path.parent).rmdir()

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    @contextmanager
    def _listing(self) -> Iterator[dict[str, str]]:
        with locked(self.path / HIDDEN):
            written = self.written()
            if not self._list.exists():  # format 1 knows a change only by its time, so keep copies
                for name in written:
                    with replacing(self.path / HIDDEN / "earlier" / name) as temporary:
                        shutil.copyfile(self.path / name, temporary)
            try:
                yield written
            finally:
                write_json(self._list, FORMAT, {"files": written})

    def _from_format_1(self) -> dict[str, str]:
        """A file that is newer than the last of the lists has been changed since."""
        if not (lists := [*(self.path / HIDDEN).glob("*.json")]):
            return {}
        ended = max(path.stat().st_mtime for path in lists) + 2  # the report follows its list
        names = {name for path in lists for name in read_json(path, 1)["files"]}
        names |= {*_RESULTS} if (self.path / _RESULTS[0]).exists() else set()
        return {
            name: file_digest(path) if path.stat().st_mtime <= ended else "changed"
            for name in names
            if (path := self.path / name).is_file() and ".." not in name.split("/")
        }
