"""Token sequences packed as prefix trees, so that a shared beginning goes through a model once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_USUAL_ROW, _LONGEST_ROW = 128, 1024  # tokens; attention costs the square of it


class Request(NamedTuple):
    """The sum of the log-probabilities of `tokens[first:]`, each given all before it."""

    tokens: tuple[int, ...]
    first: int


@dataclass
class Row:
    """A prefix tree in depth-first order: a token sees earlier ones whose `ends` lie past it."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    wanted: list[tuple[int, int, int]] = field(default_factory=list)  # request, place, next token


def pack(requests: Sequence[Request], share: bool = True) -> Iterator[Row]:
    """In sorted order, a sequence shares the most that it can with the one before."""
    row, path = Row(), list[int]()
    for number in sorted(range(len(requests)), key=requests.__getitem__):
        tokens, first = requests[number]
        inputs, shared = tokens[:-1], 0
        while shared < min(len(path), len(inputs)) and row.tokens[path[shared]] == inputs[shared]:
            shared += 1
        size = len(row.tokens) + len(inputs) - shared
        # A full row takes more only while that saves much.
        is_full = size > (_LONGEST_ROW if 4 * shared > len(row.tokens) else _USUAL_ROW)
        if row.tokens and (not share or (is_full and shared < len(inputs))):
            yield row
            row, shared = Row(), 0
        path = path[:shared] + list(range(len(row.tokens), len(row.tokens) + len(inputs) - shared))
        row.tokens += inputs[shared:]
        row.positions += range(shared, len(inputs))
        row.ends += [0] * (len(inputs) - shared)
        if shared < len(inputs):
            for place in path:
                row.ends[place] = len(row.tokens)
        row.wanted += [(number, path[i - 1], tokens[i]) for i in range(first, len(tokens))]
    if row.tokens:
        yield row


def in_windows(request: Request, context: int, longest: int) -> list[Request]:
    """Requests that fit the context and add up to this one. Each token keeps half a context.

    Candidates that give the `longest` of their lengths get the same first window.
    """
    tokens, first = request
    windows, overlap = [], max(1, context // 2)
    while first < len(tokens):
        start = max(0, min(longest - 1 - context, first - overlap))
        windows.append(Request(tokens[start : start + context + 1], first - start))
        first = start + context + 1
    return windows
