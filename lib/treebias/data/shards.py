"""The shapes of a large treebank are kept on disk, in shards that are shuffled one at a time.

A shard is one array of int32s: its format, its checksum, its number of shapes, their offsets, and
their symbols. Its file is named by its content.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.core.errors import FormatError, InputError
from treebias.core.shapes import Ints, Shapes
from treebias.engine.jobs.files import check_format, digest, replacing

FORMAT = 2  # of a shard that has labels; one without is written in format 1
SHARD_TOKENS = 2**21


@dataclass(frozen=True, eq=False)
class Shards:
    """These are the files that hold a treebank's shapes, in order."""

    files: list[Path]
    sizes: list[int]  # in tokens

    @classmethod
    def write(cls, parts: Iterable[Shapes], folder: Path) -> "Shards":
        """Write each of the parts as one shard in this folder."""
        files = []
        sizes = []
        for shapes in parts:
            file = folder / f"{shapes.digest}.npy"
            content = _as_bytes(shapes)
            # A sound file stays, since another run may have it mapped and Windows would refuse.
            if not file.exists() or file.read_bytes() != content:
                with replacing(file) as temporary:
                    temporary.write_bytes(content)
            files.append(file)
            sizes.append(shapes.tokens)
        return cls(files, sizes)

    @property
    def tokens(self) -> int:
        return sum(self.sizes)

    @cached_property
    def digest(self) -> str:
        return digest([file.stem for file in self.files])

    def shard(self, number: int) -> Shapes:
        """Map one shard into memory. A damaged one is deleted, so that the next run writes it."""
        path = self.files[number]
        try:
            content = np.asarray(np.load(path, mmap_mode="r"))
            check_format(path, int(content[0]), FORMAT)
            if content[1] == _crc(content):
                offsets_end = 3 + int(content[2]) + 1  # there is one offset more than shapes
                return Shapes(content[offsets_end:], content[3:offsets_end].astype(np.int64))
        except InputError:
            raise  # a newer format is no damage
        except (FileNotFoundError, EOFError, IndexError, ValueError, SyntaxError, TokenError):
            pass  # NumPy raises any of these for a damaged header
        with suppress(OSError):  # Windows removes no file that is mapped
            path.unlink()
        detail = "this cached file is corrupt or gone; start the run again, and it is written anew"
        raise FormatError(str(path), 1, "damaged", detail)


class Encoded(NamedTuple):
    """These are the shapes of a treebank's splits, and the number of each label in them."""

    splits: dict[str, Shapes | Shards]
    labels: dict[str, int]


def pack(encoded: Encoded) -> bytes:
    """Lay out the shapes for a cache. Of those that are in shards, it holds only the names."""
    arrays: dict[str, Any] = {"splits": list(encoded.splits), "labels": json.dumps(encoded.labels)}
    for name, shapes in encoded.splits.items():
        if isinstance(shapes, Shards):
            arrays[f"{name} shards"] = [file.name for file in shapes.files]
        else:
            arrays |= {f"{name} symbols": shapes.symbols, f"{name} offsets": shapes.offsets}
    buffer = BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpack(content: bytes, folder: Path) -> Encoded | None:
    """Read what `pack` wrote, or give None if one of its shards is not whole in this folder."""
    arrays = np.load(BytesIO(content))
    encoded = Encoded({}, json.loads(arrays["labels"].item()))
    for name in arrays["splits"].tolist():
        if f"{name} shards" not in arrays:
            encoded.splits[name] = Shapes(arrays[f"{name} symbols"], arrays[f"{name} offsets"])
            continue
        shards = Shards([folder / file for file in arrays[f"{name} shards"].tolist()], [])
        for number, file in enumerate(shards.files):
            try:
                shapes = shards.shard(number)
            except FormatError:
                return None
            if shapes.digest != file.stem:
                return None
            shards.sizes.append(shapes.tokens)
        encoded.splits[name] = shards
    return encoded


def _as_bytes(shapes: Shapes) -> bytes:
    """Lay out shapes as the content of a shard's .npy file."""
    version = FORMAT if shapes.labels else 1
    header = np.array([version, 0, len(shapes)])
    content = np.concatenate(
        (header, shapes.offsets, shapes.symbols), dtype="<i4", casting="same_kind"
    )
    content[1] = _crc(content)
    buffer = BytesIO()
    np.save(buffer, content)
    return buffer.getvalue()


def _crc(content: NDArray[np.int32]) -> int:
    """Compute a shard's checksum. It is checked at every reading, so SHA-256 would be too slow."""
    return zlib.crc32(content[2:].data) >> 1


def in_shards(shapes: Iterable[Ints]) -> Iterator[Shapes]:
    """Group shapes into shards of about SHARD_TOKENS. There is always one, which may be empty."""
    waiting = []
    tokens = 0
    is_first = True
    for shape in shapes:
        waiting.append(shape)
        tokens += len(shape)
        if tokens >= SHARD_TOKENS:
            yield Shapes.of(waiting)
            waiting = []
            tokens = 0
            is_first = False
    if tokens or is_first:
        yield Shapes.of(waiting)


def keep(shapes: Iterable[Ints], folder: Path) -> Shapes | Shards:
    """Keep shapes in memory if they fit one shard, and otherwise write them to `folder`."""
    parts = in_shards(shapes)
    first = next(parts)
    second = next(parts, None)
    if second is None:
        return first
    return Shards.write(chain([first, second], parts), folder)
