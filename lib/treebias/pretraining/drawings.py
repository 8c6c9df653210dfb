"""These functions draw Ju et al.'s Figures 1 to 3 for any tree, and a diagram of the experiment."""

from collections.abc import Callable, Sequence
from typing import Any

from treebias.core.errors import unknown_name
from treebias.core.trees import DependencyTree, Phrase, Tree
from treebias.show.figures import ARM_COLOURS
from treebias.show.layout import columns, lay_out
from treebias.show.svg import FAINT, INK, Canvas, text_width

Pair = tuple[int, int]  # the positions that an arch joins, the lower one first

_LEFT = 70  # this leaves room for the names of the rows
_TOP = 24
_TOKEN_WIDTH = 30
_LEVEL_HEIGHT = 42
_STEP_HEIGHT = 40  # of an arrow in the diagram


def draw(encoding: str, tree: Any, shape: Sequence[int], ids: Sequence[int]) -> str:
    """Draw a tree as the encoding `constituency`, `arc` or `depth` sees it, and give the SVG."""
    drawers: dict[str, Callable[[Any, Sequence[int], Sequence[int]], str]]
    drawers = {"constituency": draw_constituency, "arc": draw_arcs, "depth": draw_depths}
    if encoding not in drawers:
        raise unknown_name("encoding", encoding, drawers)
    return drawers[encoding](tree, shape, ids)


def draw_constituency(tree: Tree, shape: Sequence[int], ids: Sequence[int]) -> str:
    """Draw a tree that hangs from its root, with each bracket's number beside its label."""
    canvas, colour = Canvas(), ARM_COLOURS["constituency"]
    right, word_y = _draw_tree(canvas, tree, len(shape))
    token_xs = _token_xs(shape, right)
    tokens_y = _draw_pairs(canvas, shape, token_xs, word_y + 24, colour)
    return _finish_with_tokens(canvas, shape, ids, token_xs, tokens_y, right, colour)


def _draw_tree(canvas: Canvas, tree: Tree, tokens: int) -> tuple[float, float]:
    """Draw a tree as wide as so many tokens, and give its right edge and the y of its words."""
    colour, words = ARM_COLOURS["constituency"], tree.surface
    # Brackets are numbered as they open. At each word, its phrases open before its tag.
    tags = [Phrase(tag, word, word + 1) for word, tag in enumerate(tree.tags)]
    brackets = sorted([*tree.phrases, *tags], key=lambda bracket: bracket.start)
    longest_texts = [
        max(word, f"{tag} 00", key=len) for word, tag in zip(words, tree.tags, strict=True)
    ]
    word_xs, right = _word_columns(longest_texts, tokens)
    nodes = lay_out(brackets, word_xs)
    parent_xs = {child: node.x for node in nodes for child in node.children}
    word_y = _level_y(nodes[0].height) - 8

    for number, (node, bracket) in enumerate(zip(nodes, brackets, strict=True)):
        y = _level_y(node.depth)
        canvas.text(node.x, y, node.label)
        beside_label = node.x + text_width(node.label) / 2 + 3
        canvas.text(beside_label, y + 2, number, colour, size=12, anchor="start")
        if node.depth > 0:
            _join_to_parent(canvas, parent_xs[node], node.x, node.depth)
        if node.children[0].is_word:
            canvas.line(node.x, y + 7, node.x, word_y - 15, "#CCCCCC")
            canvas.text(node.x, word_y, words[bracket.start], italic=True)
    return right, word_y


def draw_arcs(tree: DependencyTree, shape: Sequence[int], ids: Sequence[int]) -> str:
    """Draw an arrow from each head to its dependent, in bold if it crosses another."""
    colour = ARM_COLOURS["arc"]
    word_xs, right = _word_columns(tree.words, len(shape))
    arcs = [(head - 1, dependent) for dependent, head in enumerate(tree.heads) if head]
    pairs = [(min(arc), max(arc)) for arc in arcs]
    heights, crossing = _arch_heights(pairs), _crossing(pairs)

    canvas = Canvas()
    y = 14 + 16 * max(heights, default=0)
    for (head, dependent), pair, height in zip(arcs, pairs, heights, strict=True):
        ink = colour if pair in crossing else FAINT
        # Longer arcs leave the head nearer its middle, so that only true crossings cross.
        offset = max(5, 24 - 4 * height)
        start_x = word_xs[head] + offset if dependent > head else word_xs[head] - offset
        canvas.bridge(start_x, word_xs[dependent], y, 16 * height, ink, bold=pair in crossing)
        canvas.arrowhead(word_xs[dependent], y, ink)
    for number, (x, word) in enumerate(zip(word_xs, tree.words, strict=True), 1):
        canvas.text(x, y + 18, word, italic=True)
        canvas.text(x, y + 35, number, colour, size=12)

    token_xs = _token_xs(shape, right)
    tokens_y = _draw_pairs(canvas, shape, token_xs, y + 59, colour)
    return _finish_with_tokens(canvas, shape, ids, token_xs, tokens_y, right, colour)


def draw_depths(tree: DependencyTree, shape: Sequence[int], ids: Sequence[int]) -> str:
    """Draw each word on the line of its depth, joined to its head."""
    depths = tree.depths
    word_xs, right = _word_columns(tree.words, 2 * len(depths))
    canvas = Canvas()
    for depth in range(max(depths) + 1):
        canvas.text(8, _level_y(depth), f"depth {depth}", FAINT, size=13, anchor="start")
    for x, word, head, depth in zip(word_xs, tree.words, tree.heads, depths, strict=True):
        canvas.text(x, _level_y(depth), word, italic=True)
        if head:
            _join_to_parent(canvas, word_xs[head - 1], x, depth)

    # A reader's edited encoding may not give one token for each word.
    token_xs = word_xs if len(shape) == len(word_xs) else _token_xs(shape, right)
    y = _level_y(max(depths)) + 24
    return _finish_with_tokens(canvas, shape, ids, token_xs, y, right, ARM_COLOURS["depth"])


def draw_experiment(tree: Tree, shape: Sequence[int], ids: Sequence[int]) -> str:
    """Draw the steps from a tree to a perplexity, beside those of a model with no pretraining."""
    canvas, colour = Canvas(), ARM_COLOURS["constituency"]
    right, word_y = _draw_tree(canvas, tree, max(len(shape), 13))  # the steps' texts need room
    edge = right + 12
    canvas.text(14, _TOP, "tree", FAINT, size=13, anchor="start")
    y = _draw_box(canvas, 4, edge, 4, word_y + 10, colour)

    rows = [
        ("1. Drop the words, and keep the brackets.", "shape", shape, colour),
        ("2. Replace each number by a random id.", "ids", ids, INK),
    ]
    arrow_x = 80
    for step, name, tokens, ink in rows:
        y = _draw_step(canvas, arrow_x, y, colour, step)
        canvas.text(14, y + 21, name, FAINT, size=13, anchor="start")
        for x, token in zip(_token_xs(tokens, right), tokens, strict=True):
            canvas.text(x, y + 21, token, ink, size=13)
        y = _draw_box(canvas, 4, edge, y, 32, colour)

    # Each row has a step, what it leads to, and what the model with no pretraining has there.
    stages = [
        ("3. Pretrain: predict each next id.", "model of brackets", ""),
        ("4. Change the vocabulary.", "pretrained layers", "random layers"),
        ("5. Finetune on English text.", "model of English", "model of English"),
        ("6. Test on unseen English.", "perplexity", "perplexity"),
    ]
    baseline_x, has_baseline_started = edge - 76, False
    for step, stage, baseline_stage in stages:
        if has_baseline_started:
            _draw_step(canvas, baseline_x, y, FAINT)
        elif baseline_stage:
            canvas.text(baseline_x, y + _STEP_HEIGHT - 8, "No pretraining:", FAINT, size=13)
            has_baseline_started = True
        top = _draw_step(canvas, arrow_x, y, colour, step)
        for x, text, ink in ((arrow_x, stage, colour), (baseline_x, baseline_stage, FAINT)):
            if text:
                canvas.text(x, top + 21, text, ink)
                y = _draw_box(canvas, x - 76, x + 76, top, 32, ink)
    canvas.text((arrow_x + baseline_x) / 2, y - 11, "Which is lower?", italic=True)
    return canvas.render(edge + 4, y + 6)


def _draw_box(
    canvas: Canvas, left: float, right: float, top: float, height: float, colour: str
) -> float:
    """Draw a rectangle, and give the y of its lower side."""
    bottom = top + height
    canvas.bridge(left, right, bottom, height, colour)
    canvas.line(left, bottom, right, bottom, colour)
    return bottom


def _draw_step(canvas: Canvas, x: float, top: float, colour: str, text: str = "") -> float:
    """Draw an arrow downward with a text beside it, and give the y at which it ends."""
    bottom = top + _STEP_HEIGHT
    canvas.line(x, top, x, bottom - 4, colour)
    canvas.arrowhead(x, bottom - 3, colour)
    if text:
        canvas.text(x + 14, top + 25, text, anchor="start")
    return bottom


def _level_y(depth: int) -> int:
    return _TOP + _LEVEL_HEIGHT * depth


def _join_to_parent(canvas: Canvas, parent_x: float, x: float, depth: int) -> None:
    canvas.line(parent_x, _level_y(depth - 1) + 7, x, _level_y(depth) - 15)


def _word_columns(words: Sequence[str], tokens: int) -> tuple[list[float], float]:
    """Give each word's centre and the right edge, leaving room for so many tokens below."""
    widths = [max(56, text_width(word) + 16) for word in words]
    extra = max(0, tokens * _TOKEN_WIDTH - sum(widths)) / len(words)
    return columns((width + extra for width in widths), _LEFT)


def _token_xs(shape: Sequence[int], right: float) -> list[float]:
    """Spread the tokens of a shape evenly across the drawing, and give their centres."""
    return [_LEFT + (right - _LEFT) * (place + 0.5) / len(shape) for place in range(len(shape))]


def _draw_pairs(
    canvas: Canvas, shape: Sequence[int], token_xs: Sequence[float], top: float, colour: str
) -> float:
    """Join equal symbols of the shape with arches, and give the y at which the arches stand."""
    opened_at: dict[int, int] = {}
    pairs = []
    for place, symbol in enumerate(shape):
        if symbol in opened_at:
            pairs.append((opened_at[symbol], place))
        else:
            opened_at[symbol] = place
    heights, crossing = _arch_heights(pairs), _crossing(pairs)

    y = top + 9 * max(heights, default=0)
    for (start, end), height in zip(pairs, heights, strict=True):
        crosses = (start, end) in crossing
        ink = colour if crosses else FAINT
        canvas.bridge(token_xs[start], token_xs[end], y, 9 * height, ink, bold=crosses)
    return y


def _finish_with_tokens(
    canvas: Canvas,
    shape: Sequence[int],
    ids: Sequence[int],
    token_xs: Sequence[float],
    top: float,
    right: float,
    colour: str,
) -> str:
    """Write a row for the shape and a row for its ids, and give the whole drawing."""
    for name, tokens, y, ink in (("shape", shape, top + 17, colour), ("ids", ids, top + 41, INK)):
        canvas.text(8, y, name, FAINT, size=13, anchor="start")
        for x, token in zip(token_xs, tokens, strict=True):
            canvas.text(x, y, token, ink, size=13)
    return canvas.render(right + 16, top + 54)


def _arch_heights(pairs: Sequence[Pair]) -> list[int]:
    """Give each arch a height, which is one more than that of any shorter arch that it overlaps."""
    tallest = [0] * max((end for _, end in pairs), default=0)  # above each gap between positions
    heights = {}
    for start, end in sorted(pairs, key=lambda pair: pair[1] - pair[0]):
        height = 1 + max(tallest[start:end])
        heights[start, end] = height
        tallest[start:end] = [height] * (end - start)
    return [heights[pair] for pair in pairs]


def _crossing(pairs: Sequence[Pair]) -> set[Pair]:
    """Find the arches that cross another."""
    crossing = set()
    for first in pairs:
        for second in pairs:
            if first[0] < second[0] < first[1] < second[1]:
                crossing |= {first, second}
    return crossing
