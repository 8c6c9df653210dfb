"""Text cut into files that are named by their content, one for each job."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from treebias.jobs.files import file_digest, write_text


@dataclass(frozen=True)
class Piece:
    """A paragraph on each line."""

    folder: Path
    digest: str
    words: int

    @property
    def path(self) -> Path:
        return self.folder / f"{self.digest}.txt"


def groups(
    paragraphs: Iterable[str], size: int, limit: int | None = None
) -> Iterator[tuple[list[str], int]]:
    """Runs of paragraphs that just reach `size` words, with their words, up to `limit` in all."""
    group: list[str] = []
    words = total = 0
    for paragraph in paragraphs:
        group.append(paragraph)
        words += paragraph.count(" ") + 1
        if limit and total + words >= limit:
            break  # now, for the next paragraph may cost a download
        if words >= size:
            yield group, words
            group, words, total = [], 0, total + words
    if group:
        yield group, words


def cut(paragraphs: Iterable[str], folder: Path, size: int, limit: int | None) -> list[Piece]:
    pieces = []
    for group, words in groups(paragraphs, size, limit):
        text = "\n".join(group) + "\n"
        piece = Piece(folder, hashlib.sha256(text.encode()).hexdigest(), words)
        if not piece.path.exists() or file_digest(piece.path) != piece.digest:
            write_text(piece.path, text)
        pieces.append(piece)
    return pieces
