"""A text's tokens on disk: written a chunk at a time, and read through a memory map."""

import mmap
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]

_CHUNK = 2**20


def save_tokens(chunks: Iterable[Tokens], folder: Path, name: str) -> int:
    """One .npy file of them all. Returns their number."""
    header = {"descr": "<i4", "fortran_order": False, "shape": (0,)}
    with (folder / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)  # which leaves room for any length
        count = sum(file.write(chunk.astype("<i4").tobytes()) for chunk in chunks) // 4
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (count,)})
    return count


def load_tokens(folder: Path, name: str) -> Tokens:
    tokens: Tokens = np.load(folder / f"{name}.npy", mmap_mode="r")
    return tokens


def release(tokens: Any) -> None:
    """Give back the pages of a memory map that were read, or a pass would hold them all."""
    while hasattr(tokens, "base"):
        tokens = tokens.base
    if sys.platform != "win32" and isinstance(tokens, mmap.mmap):
        tokens.madvise(mmap.MADV_DONTNEED)


def in_chunks(tokens: Tokens) -> Iterator[Tokens]:
    for start in range(0, len(tokens), _CHUNK):
        yield tokens[start : start + _CHUNK]
        release(tokens)
