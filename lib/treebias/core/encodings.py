"""Ju et al.'s three ways to strip a tree of its words (section 3.1), and their two baselines.

Each gives a *shape*: a list of symbols that says only which tokens are to be equal. In the shape
0 1 1 0, the outer tokens are equal, and so are the inner ones. `shape_batches` later draws a
random id for each symbol, so a model can learn nothing from the ids themselves.
"""

from itertools import count

import numpy as np
from numpy.typing import NDArray

from treebias.core.compiled import compiled
from treebias.core.shapes import Ints, Shapes
from treebias.core.trees import DependencyTree, Tree

OPEN_PROBABILITY = 0.49  # just below a half, so that the nesting does not deepen without end


def constituency_shape(tree: Tree) -> list[int]:
    """Give a pair of tokens for every bracket, ROOT and the tags included (their Figure 1).

    The pairs are numbered as they open, so (ROOT (NP (DT the) (NN book))) gives 0 1 2 2 3 3 1 0.
    """
    shape: list[int] = []
    unclosed: list[tuple[int, int]] = []  # the symbol and the end of each open phrase
    opened = 0  # the phrases that have opened so far
    symbols = count()
    for word in range(len(tree.words)):
        while opened < len(tree.phrases) and tree.phrases[opened].start == word:
            phrase = next(symbols)
            shape.append(phrase)
            unclosed.append((phrase, tree.phrases[opened].end))
            opened += 1
        tag = next(symbols)
        shape += [tag, tag]
        while unclosed and unclosed[-1][1] == word + 1:
            symbol, _ = unclosed.pop()
            shape.append(symbol)
    return shape


def arc_shape(tree: DependencyTree) -> list[int]:
    """Give a pair of tokens for every arc but the root's, numbered by its dependent (Figure 2).

    At each word, the arcs that end there close, shortest first. Then those that start there open,
    longest first. So two pairs cross only if their arcs do.

    >>> arc_shape(DependencyTree(("owls", "hunt", "mice"), heads=(2, 0, 2)))
    [1, 1, 3, 3]
    """
    events = []  # each has a word, whether an arc opens there, its order there, and its symbol
    for dependent, head in enumerate(tree.heads, 1):
        if head:
            left, right = sorted((dependent, head))
            events.append((right, False, right - left, dependent))
            events.append((left, True, left - right, dependent))
    return [symbol for *_, symbol in sorted(events)]


def depth_shape(tree: DependencyTree) -> list[int]:
    """Give a token for every word, which words of equal depth share (Figure 3).

    >>> depth_shape(DependencyTree(("owls", "hunt", "mice"), heads=(2, 0, 2)))
    [1, 0, 1]
    """
    return tree.depths


def nested_lines(lines: int, length: int, rng: np.random.Generator) -> Shapes:
    """Generate lines of randomly nested brackets, which make a Dyck language.

    Each token opens a pair by chance, or because none is open. Otherwise it closes the latest
    pair. Pairs that are open at the end of a line stay open.
    """
    wants_to_open = rng.random((lines, length)) < OPEN_PROBABILITY
    return Shapes.of_rows(_nest(wants_to_open.view(np.uint8)))


def random_lines(lines: int, length: int, rng: np.random.Generator) -> Shapes:
    """Generate lines in which no token is tied to another, so that their ids are independent."""
    return Shapes.of_rows(np.tile(np.arange(length, dtype=np.int32), (lines, 1)))


def nested_shape(length: int, rng: np.random.Generator) -> Ints:
    """Give one of the `nested_lines`."""
    return nested_lines(1, length, rng).symbols.astype(np.int64)


def random_shape(length: int, rng: np.random.Generator) -> Ints:
    """Give one of the `random_lines`."""
    return random_lines(1, length, rng).symbols.astype(np.int64)


@compiled()
def _nest(wants_to_open: NDArray[np.uint8]) -> NDArray[np.int32]:
    lines, length = wants_to_open.shape
    shapes = np.empty((lines, length), np.int32)
    stack = np.empty(length + 1, np.int32)
    for line in range(lines):
        depth = pairs = 0
        for place in range(length):
            # This is arithmetic and not an `if`, which a processor would guess wrong half the time.
            is_empty = (depth - 1) >> 63 & 1
            opens = wants_to_open[line, place] | is_empty
            stack[depth] = pairs
            shapes[line, place] = stack[depth - 1 + opens]
            depth += 2 * opens - 1
            pairs += opens
    return shapes
