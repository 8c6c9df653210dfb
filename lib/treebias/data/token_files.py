"""The tokens of a text are written to disk in chunks, and read through a memory map."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from treebias.core.text import Tokens, release

_CHUNK = 2**20  # tokens


def save_tokens(chunks: Iterable[Tokens], folder: Path, name: str) -> int:
    """Write all the chunks to one .npy file, and give the number of their tokens."""
    header = {"descr": "<i4", "fortran_order": False, "shape": (0,)}
    with (folder / f"{name}.npy").open("wb") as file:
        # The length is not known yet. This header leaves room for any, and is rewritten below.
        np.lib.format.write_array_header_1_0(file, header)
        count = 0
        for chunk in chunks:
            file.write(chunk.astype("<i4").tobytes())
            count += chunk.size
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (count,)})
    return count


def load_tokens(folder: Path, name: str, direction: str = "") -> Tokens:
    """Map a split's tokens into memory. Li et al.'s corpus has each split in two directions."""
    name = f"{direction}-{name}" if direction else name
    tokens: Tokens = np.load(folder / f"{name}.npy", mmap_mode="r")
    return tokens


def in_chunks(tokens: Tokens) -> Iterator[Tokens]:
    """Yield mapped tokens a chunk at a time, and give each chunk's memory back afterwards."""
    for start in range(0, len(tokens), _CHUNK):
        yield tokens[start : start + _CHUNK]
        release(tokens)
