"""Hugging Face serves English Wikipedia as 41 parquet files. Each is fetched when it is read."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora import checksums
from treebias.data.corpora.fetch import downloading
from treebias.data.corpora.sources import hub_client
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.paths import cache_dir

NAME = "wikipedia"
LICENCE = "CC BY-SA 3.0 and GFDL"
MEGABYTES_PER_FILE = 285  # the mean; the first has 420

_REPOSITORY = "wikimedia/wikipedia"
_SUBSET = "20231101.en"
_REVISION = "b04c8d1ceb2f5cd4588862100d08de323dccfbaa"
_FILES = [f"train-{number:05}-of-00041.parquet" for number in range(41)]


def folder() -> Path:
    return cache_dir() / "corpora" / NAME


def files_here() -> list[Path]:
    return [copies[0] for name in _FILES if (copies := _copies(name))]


def articles() -> Iterator[str]:
    """Yield the text of each article, in the data set's order."""
    for name in _FILES:
        whole = [path for path in _copies(name) if checksums.is_whole(_listing(path))]
        yield from parquet_texts(whole[0] if whole else _download(name))


def lines_in(texts: Iterable[str]) -> Iterator[str]:
    return (line for text in texts for line in text.split("\n"))


def parquet_texts(path: Path) -> Iterator[str]:
    """Yield the column `text` of any parquet file, reading a few rows at a time."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        # Without a buffer, a whole row group is read at once, and that may be the whole file.
        with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            columns = file.schema_arrow.names
            if "text" not in columns:
                raise InputError(
                    f"{path}: no column is named text, among {', '.join(columns)}. Give that name "
                    "to the column that is to be read."
                )
            for batch in file.iter_batches(64, columns=["text"], use_threads=False):
                for text in batch.column(0).to_pylist():
                    if not isinstance(text, str | None):
                        raise InputError(
                            f"{path}: the column text has a value of type {type(text).__name__}. "
                            "Write each document as one string."
                        )
                    yield text or ""
    except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
        raise InputError(
            f"{path}: damaged, or not a parquet file ({error}). Replace it with a whole copy."
        ) from None


def _copies(name: str) -> list[Path]:
    """Find a file in the subset's folder, as a download leaves it, or above, as a person may."""
    return [path for path in (folder() / _SUBSET / name, folder() / name) if path.is_file()]


def _listing(path: Path) -> Path:
    """Name the file with this one's checksum. Each has one, as runs may download side by side."""
    return path.with_name(f".{path.name}.checksums.json")


def _download(name: str) -> Path:
    """Download one file. Hugging Face's client locks it, and names it only once it is whole."""
    file = f"{_SUBSET}/{name}"
    page = f"https://huggingface.co/datasets/{_REPOSITORY}/resolve/{_REVISION}/{file}"
    path = folder() / file
    is_damaged = path.exists()
    if is_damaged:
        note(f"{path}: damaged, so it is fetched again")
    with downloading(NAME, MEGABYTES_PER_FILE, page, folder()), hub_client() as hub:
        place = {"repo_type": "dataset", "revision": _REVISION, "local_dir": folder()}
        hub.hf_hub_download(_REPOSITORY, file, force_download=is_damaged, **place)
    checksums.record(_listing(path), [path])
    return path
