"""The tokens of a text on disk. They are written in chunks, and read through a memory map."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from treebias.core.text import (
    Tokens,
    release,
)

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


def load_tokens(folder: Path, name: str, direction: str = "") -> Tokens:
    """Li et al.'s corpus has each split in both directions."""
    name = f"{direction}-{name}" if direction else name
    tokens: Tokens = np.load(folder / f"{name}.npy", mmap_mode="r")
    return tokens


def in_chunks(tokens: Tokens) -> Iterator[Tokens]:
    for start in range(0, len(tokens), _CHUNK):
        yield tokens[start : start + _CHUNK]
        release(tokens)
