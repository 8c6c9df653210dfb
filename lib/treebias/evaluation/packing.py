"""This packs token sequences into prefix trees, so that a model reads a shared beginning once.

The sequences `a b c` and `a b d` become the row `a b c d`, with the positions 0 1 2 2. A mask then
keeps `d` from seeing `c`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_USUAL_ROW, _LONGEST_ROW = 128, 1024  # tokens; attention costs the square of it


class Request(NamedTuple):
    """This asks for the log-probability of `tokens[first:]`, given the tokens before them."""

    tokens: tuple[int, ...]
    first: int


@dataclass
class Row:
    """This is a prefix tree in depth-first order, which a model reads as one row of a batch.

    `ends` says where each token's subtree ends. A token sees the earlier ones that end after it.
    """

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    wanted: list[tuple[int, int, int]] = field(default_factory=list)  # request, place, next token


def pack(requests: Sequence[Request], share: bool = True) -> Iterator[Row]:
    """Pack the requests into rows. Unless they `share` prefixes, each has a row to itself."""
    row = Row()
    path: list[int] = []  # the places in the row of the latest request's tokens
    # In sorted order, a sequence shares the most that it can with the one before it.
    for number in sorted(range(len(requests)), key=requests.__getitem__):
        tokens, first = requests[number]
        inputs = tokens[:-1]  # the last token is only predicted
        shared = 0
        while shared < min(len(path), len(inputs)) and row.tokens[path[shared]] == inputs[shared]:
            shared += 1
        if row.tokens and not (share and _has_room(row, shared, len(inputs) - shared)):
            yield row
            row, shared = Row(), 0

        new_tokens = inputs[shared:]
        start = len(row.tokens)
        path = path[:shared] + list(range(start, start + len(new_tokens)))
        if new_tokens:
            row.tokens += new_tokens
            row.positions += range(shared, len(inputs))
            row.ends += [0] * len(new_tokens)
            for place in path:
                row.ends[place] = len(row.tokens)
        row.wanted += [(number, path[i - 1], tokens[i]) for i in range(first, len(tokens))]
    if row.tokens:
        yield row


def in_windows(request: Request, context: int, longest: int) -> list[Request]:
    """Cut a request into some that fit the context, and whose scores add up to its score.

    Each scored token keeps at least half a context before it, if it has so much. `longest` is the
    length of the item's longest candidate, so that all its candidates get the same first window.
    """
    tokens, first = request
    overlap = max(1, context // 2)
    windows = []
    while first < len(tokens):
        start = max(0, min(longest - 1 - context, first - overlap))
        end = start + context + 1
        windows.append(Request(tokens[start:end], first - start))
        first = end
    return windows


def _has_room(row: Row, shared: int, new: int) -> bool:
    """Tell whether a row takes `new` tokens. It grows past the usual only if that saves much."""
    saves_much = 4 * shared > len(row.tokens)
    limit = _LONGEST_ROW if saves_much else _USUAL_ROW
    return new == 0 or len(row.tokens) + new <= limit
