"""Trees beside their mirror images: Li et al.'s Figure 1, and the mirror check."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from string import ascii_lowercase

import numpy as np

from treebias.branching.chance import Asymmetry
from treebias.core.brackets import Floats, Span, counted, mirror, reverse
from treebias.core.trees import Phrase, Tree
from treebias.show.figures import DIRECTION_COLOURS
from treebias.show.svg import FAINT, INK, Canvas, text_width

_LEVEL, _TOP, _MARGIN = 36, 52, 24
_ORIGINAL, _REVERSED = DIRECTION_COLOURS.values()


def draw_reversal(tree: Tree) -> str:
    """A labelled tree beside its mirror image, as SVG."""
    return _side_by_side(tree.surface, counted(tree), counted(reverse(tree)))


def draw_parses(words: Sequence[str], original: Iterable[Span], reversed_: Iterable[Span]) -> str:
    """Unlabelled trees over the words, and over their reversal."""
    return _side_by_side(words, _phrases(original), _phrases(reversed_))


def draw_trees(words: Sequence[str], trees: Mapping[str, Iterable[Span]]) -> str:
    """Unlabelled trees over the same words, one below the other."""
    canvas, top, right = Canvas(), 0.0, 0.0
    for title, spans in trees.items():
        xs, bottom = _tree(canvas, 0, title, words, _phrases(spans), _ORIGINAL, top)
        right = max(right, xs[-1] + text_width(words[-1]) / 2, _MARGIN + text_width(title))
        top = bottom + 16
    return canvas.render(right + _MARGIN, top)


def draw_asymmetry(found: Asymmetry) -> str:
    """The input with its tree, the mirror image with its tree, and the tree that would be fair."""
    words, flipped = list(ascii_lowercase[: found.words]), np.flip(found.scores)
    panels = [
        ("This input gets", words, found.tree, found.scores, _ORIGINAL),
        ("Its mirror image gets", words[::-1], found.mirror_tree, flipped, _REVERSED),
        ("A fair parser would give", words[::-1], mirror(found.tree, found.words), flipped, FAINT),
    ]
    canvas, width, height = Canvas(), max(200, 56 * found.words + 2 * _MARGIN), 0.0
    for place, (title, own, spans, scores, colour) in enumerate(panels):
        xs, bottom = _tree(canvas, place * width, title, own, _phrases(spans), colour)
        height = max(height, _numbers(canvas, xs, bottom + 26, own, scores))
    return canvas.render(3 * width + _MARGIN, height)


def _side_by_side(
    words: Sequence[str], original: Sequence[Phrase], reversed_: Sequence[Phrase]
) -> str:
    canvas, left, bottom = Canvas(), 0.0, 0.0
    sides = ("L", words, original, _ORIGINAL), ("L′", words[::-1], reversed_, _REVERSED)
    for title, own, phrases, colour in sides:
        xs, base = _tree(canvas, left, title, own, phrases, colour)
        left, bottom = xs[-1] + text_width(own[-1]) / 2 + 2 * _MARGIN, max(bottom, base)
    return canvas.render(left - _MARGIN, bottom + 16)


def _phrases(spans: Iterable[Span]) -> list[Phrase]:
    return [Phrase("", *span) for span in sorted(spans, key=lambda span: (span[0], -span[1]))]


def _tree(
    canvas: Canvas,
    left: float,
    title: str,
    words: Sequence[str],
    phrases: Sequence[Phrase],
    colour: str,
    top: float = 0.0,
) -> tuple[list[float], float]:
    """Draw phrases that are in opening order. Returns the words' places and their baseline."""
    widths = [max(56, text_width(word) + 12) for word in words]
    edges = list(accumulate(widths, initial=left + _MARGIN))
    xs = [(edges[i] + edges[i + 1]) / 2 for i in range(len(words))]

    # From the words up: each phrase takes over whatever stands highest within its span.
    highest: dict[int, tuple[float, int, bool]] = {i: (x, 0, True) for i, x in enumerate(xs)}
    nodes = []
    for label, start, end in reversed(phrases):
        children = [highest.pop(i) for i in range(start, end) if i in highest]
        x, height = (children[0][0] + children[-1][0]) / 2, 1 + max(c[1] for c in children)
        highest[start] = (x, height, bool(label))
        nodes.append((label, x, height, children))

    base = top + _TOP + _LEVEL * max(height for _, height, _ in highest.values())
    canvas.text(left + _MARGIN, top + 22, title, colour, size=15, anchor="start")
    for label, x, height, children in nodes:
        y = base - _LEVEL * height
        canvas.text(x, y, label, colour)
        for child_x, child_height, has_text in children:
            below = base - _LEVEL * child_height - (15 if has_text else 10)
            canvas.line(x, y + (5 if label else -10), child_x, below, colour)
    for x, word in zip(xs, words, strict=True):
        canvas.text(x, base, word, italic=True)
    return xs, base


def _numbers(canvas: Canvas, xs: list[float], y: float, words: list[str], scores: Floats) -> float:
    """Distances go between the words, scores below them, and a matrix a row at a time."""
    if scores.shape[-1] < len(xs):
        xs = [(xs[i] + xs[i + 1]) / 2 for i in range(len(xs) - 1)]
    for word, row in zip(words, np.atleast_2d(scores), strict=False):
        if scores.ndim == 2:
            canvas.text(xs[0] - 34, y, word, FAINT, size=13, italic=True)
        for x, value in zip(xs, row, strict=True):
            canvas.text(x, y, f"{value:z.2f}".replace("-", "−"), INK, size=13)
        y += 20
    return y
