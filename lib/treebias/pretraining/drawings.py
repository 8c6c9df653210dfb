"""Ju et al.'s Figures 1 to 3, for any tree: the tree above, its shape and ids below."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from treebias.core.encodings import constituency_shape
from treebias.core.errors import unknown_name
from treebias.core.trees import DependencyTree, Tree
from treebias.show.figures import ARM_COLOURS
from treebias.show.svg import FAINT, INK, Canvas, text_width

Pair = tuple[int, int]

_LEFT = 70  # room for the names of the rows
_TOKEN = 30  # width of a token
_LEVEL = 42  # height of a level of a tree


def draw(encoding: str, tree: Any, shape: Sequence[int], ids: Sequence[int]) -> str:
    """An SVG of a tree as `constituency`, `arc` or `depth` sees it, above a shape and its ids."""
    drawings: dict[str, Callable[[Any, Sequence[int], Sequence[int]], str]]
    drawings = {"constituency": draw_constituency, "arc": draw_arcs, "depth": draw_depths}
    if encoding not in drawings:
        raise unknown_name("encoding", encoding, drawings)
    return drawings[encoding](tree, shape, ids)


def draw_constituency(tree: Tree, shape: Sequence[int], ids: Sequence[int]) -> str:
    colour = ARM_COLOURS["constituency"]
    # Brackets are numbered as they open: at each word its phrases, then its tag.
    nodes = [(start, end, label) for label, start, end in tree.phrases]
    nodes += [(i, i + 1, tag) for i, tag in enumerate(tree.tags)]
    nodes.sort(key=lambda node: node[0])
    longest = [
        max(word, f"{tag} 00", key=len) for word, tag in zip(tree.surface, tree.tags, strict=True)
    ]
    xs, right = _columns(longest, len(shape))

    level, parent, stack = {}, {}, list[int]()
    children: dict[int, list[int]] = {}
    for number in constituency_shape(tree):
        if number in level:
            stack.pop()
            continue
        level[number] = len(stack)
        if stack:
            parent[number] = stack[-1]
            children.setdefault(stack[-1], []).append(number)
        stack.append(number)
    x: dict[int, float] = {}
    for number in reversed(level):
        below = children.get(number)
        x[number] = (x[below[0]] + x[below[-1]]) / 2 if below else xs[nodes[number][0]]

    canvas, word_y = Canvas(), 24 + _LEVEL * (max(level.values()) + 1) - 8
    for number, (start, _, label) in enumerate(nodes):
        y = 24 + _LEVEL * level[number]
        canvas.text(x[number], y, label)
        beside = x[number] + text_width(label) / 2 + 3
        canvas.text(beside, y + 2, number, colour, size=12, anchor="start")
        if number in parent:
            canvas.line(x[parent[number]], y - _LEVEL + 7, x[number], y - 15)
        if number not in children:
            canvas.line(x[number], y + 7, x[number], word_y - 15, "#CCCCCC")
            canvas.text(x[number], word_y, tree.surface[start], italic=True)
    return _finish(canvas, word_y + 24, right, shape, ids, colour, pairs=True)


def draw_arcs(tree: DependencyTree, shape: Sequence[int], ids: Sequence[int]) -> str:
    colour = ARM_COLOURS["arc"]
    xs, right = _columns(tree.words, len(shape))
    arcs = [(head - 1, word) for word, head in enumerate(tree.heads) if head]
    spans = [(min(arc), max(arc)) for arc in arcs]
    heights, crossing = _heights(spans), _crossing(spans)

    canvas, y = Canvas(), 14 + 16 * max(heights, default=0)
    for (head, word), span, height in zip(arcs, spans, heights, strict=True):
        ink = colour if span in crossing else FAINT
        # Longer arcs leave the head nearer its middle, so that only true crossings cross.
        leave = xs[head] + (1 if word > head else -1) * max(5, 24 - 4 * height)
        canvas.bridge(leave, xs[word], y, 16 * height, ink, bold=span in crossing)
        canvas.arrowhead(xs[word], y, ink)
    for number, (x, text) in enumerate(zip(xs, tree.words, strict=True), 1):
        canvas.text(x, y + 18, text, italic=True)
        canvas.text(x, y + 35, number, colour, size=12)
    return _finish(canvas, y + 59, right, shape, ids, colour, pairs=True)


def draw_depths(tree: DependencyTree, shape: Sequence[int], ids: Sequence[int]) -> str:
    colour, depths = ARM_COLOURS["depth"], tree.depths
    xs, right = _columns(tree.words, 2 * len(depths))
    canvas = Canvas()
    for depth in range(max(depths) + 1):
        canvas.text(8, 24 + _LEVEL * depth, f"depth {depth}", FAINT, size=13, anchor="start")
    for x, word, head, depth in zip(xs, tree.words, tree.heads, depths, strict=True):
        y = 24 + _LEVEL * depth
        canvas.text(x, y, word, italic=True)
        if head:
            canvas.line(xs[head - 1], y - _LEVEL + 7, x, y - 15)
    return _finish(
        canvas,
        24 + _LEVEL * max(depths) + 24,
        right,
        shape,
        ids,
        colour,
        xs=xs * (len(xs) == len(shape)),
    )


def _columns(words: Sequence[str], tokens: int) -> tuple[list[float], float]:
    """Each word's centre, and the right edge. Words spread out to the width of the tokens."""
    widths = [max(56, text_width(word) + 16) for word in words]
    extra = max(0, tokens * _TOKEN - sum(widths)) / len(words)
    edges = list(accumulate((width + extra for width in widths), initial=float(_LEFT)))
    return [(edges[i] + edges[i + 1]) / 2 for i in range(len(words))], edges[-1]


def _finish(
    canvas: Canvas,
    y: float,
    right: float,
    shape: Sequence[int],
    ids: Sequence[int],
    colour: str,
    pairs: bool = False,
    xs: Sequence[float] = (),
) -> str:
    """Add the rows of the shape and its ids below `y`."""
    xs = xs or [_LEFT + (right - _LEFT) * (t + 0.5) / len(shape) for t in range(len(shape))]
    if pairs:
        first: dict[int, int] = {}
        spans = [(first[s], t) for t, s in enumerate(shape) if first.setdefault(s, t) != t]
        heights, crossing = _heights(spans), _crossing(spans)
        y += 9 * max(heights, default=0)
        for span, height in zip(spans, heights, strict=True):
            ink = colour if span in crossing else FAINT
            canvas.bridge(xs[span[0]], xs[span[1]], y, 9 * height, ink, bold=span in crossing)
    for below, name, row, ink in ((17, "shape", shape, colour), (41, "ids", ids, INK)):
        canvas.text(8, y + below, name, FAINT, size=13, anchor="start")
        for x, token in zip(xs, row, strict=True):
            canvas.text(x, y + below, token, ink, size=13)
    return canvas.render(right + 16, y + 54)


def _heights(spans: Sequence[Pair]) -> list[int]:
    """Each span one higher than the shorter spans that it overlaps."""
    tallest = [0] * max((end for _, end in spans), default=0)
    heights = {}
    for start, end in sorted(spans, key=lambda span: span[1] - span[0]):
        heights[start, end] = height = 1 + max(tallest[start:end])
        tallest[start:end] = [height] * (end - start)
    return [heights[span] for span in spans]


def _crossing(spans: Sequence[Pair]) -> set[Pair]:
    crossed = ((a, b) for a in spans for b in spans if a[0] < b[0] < a[1] < b[1])
    return {span for both in crossed for span in both}
