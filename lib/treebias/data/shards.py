"""The shapes of a large treebank on disk, in files that are shuffled one at a time."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import chain
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from treebias.core.errors import FormatError, InputError
from treebias.core.shapes import Ints, Shapes
from treebias.engine.jobs.files import check_format, digest, replacing

FORMAT = 2  # of a shard that has labels; one without is written in format 1


SHARD_TOKENS = 2**21


@dataclass(frozen=True, eq=False)
class Shards:
    """Each file is named by its content, and holds int32s: format, CRC, count, offsets, symbols."""

    files: list[Path]
    sizes: list[int]  # tokens

    @classmethod
    def write(cls, parts: Iterable[Shapes], folder: Path) -> "Shards":
        files, sizes = [], []
        for shapes in parts:
            files.append(folder / f"{shapes.digest}.npy")
            sizes.append(shapes.tokens)
            flat = (
                np.array([FORMAT if shapes.labels else 1, 0, len(shapes)]),
                shapes.offsets,
                shapes.symbols,
            )
            content = np.concatenate(flat, dtype="<i4", casting="same_kind")
            content[1] = _crc(content)
            np.save(saved := BytesIO(), content)
            # A whole one stays, since another run may have it mapped and Windows would refuse.
            if not files[-1].exists() or files[-1].read_bytes() != saved.getvalue():
                with replacing(files[-1]) as path:
                    path.write_bytes(saved.getvalue())
        return cls(files, sizes)

    @property
    def tokens(self) -> int:
        return sum(self.sizes)

    @cached_property
    def digest(self) -> str:
        return digest([file.stem for file in self.files])

    def shard(self, number: int) -> Shapes:
        path = self.files[number]
        try:
            content = np.asarray(np.load(path, mmap_mode="r"))
            check_format(path, int(content[0]), FORMAT)
            if content[1] == _crc(content):
                end = 4 + int(content[2])
                return Shapes(content[end:], content[3:end].astype(np.int64))
        except InputError:
            raise
        except (FileNotFoundError, EOFError, IndexError, ValueError, SyntaxError, TokenError):
            pass
        with suppress(OSError):  # Windows removes no file that is mapped
            path.unlink()
        raise FormatError(str(path), 1, "damaged", "start the run again, and it is written anew")


def _crc(content: NDArray[np.int32]) -> int:
    """Checked at every reading, where SHA-256 would take a quarter of the time."""
    return zlib.crc32(content[2:].data) >> 1


def in_shards(shapes: Iterable[Ints]) -> Iterator[Shapes]:
    """At least one, though it may be empty."""
    held, tokens, is_first = [], 0, True
    for shape in shapes:
        held.append(shape)
        if (tokens := tokens + len(shape)) >= SHARD_TOKENS:
            yield Shapes.of(held)
            held, tokens, is_first = [], 0, False
    if tokens or is_first:
        yield Shapes.of(held)


def keep(shapes: Iterable[Ints], folder: Path) -> Shapes | Shards:
    """In memory if they make one shard, and else in `folder`."""
    parts = in_shards(shapes)
    first, second = next(parts), next(parts, None)
    return first if second is None else Shards.write(chain([first, second], parts), folder)
