"""These functions draw trees beside their mirror images, as in Li et al.'s Figure 1."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from string import ascii_lowercase

import numpy as np

from treebias.branching.chance import Asymmetry
from treebias.core.brackets import Floats, Span, counted, mirror, reverse
from treebias.core.trees import Phrase, Tree
from treebias.show.figures import DIRECTION_COLOURS
from treebias.show.layout import columns, lay_out, unlabelled
from treebias.show.svg import FAINT, INK, Canvas, text_width

_LEVEL_HEIGHT = 36
_TITLE_HEIGHT = 52
_LEAST_WORD_WIDTH = 56
_MARGIN = 24
_ORIGINAL_COLOUR = DIRECTION_COLOURS["original"]
_REVERSED_COLOUR = DIRECTION_COLOURS["reversed"]


def draw_reversal(tree: Tree) -> str:
    """Draw a labelled tree beside its mirror image, as SVG."""
    return _side_by_side(tree.surface, counted(tree), counted(reverse(tree)))


def draw_parses(words: Sequence[str], original: Iterable[Span], reversed_: Iterable[Span]) -> str:
    """Draw one unlabelled tree over the words, and beside it another over the reversed words."""
    return _side_by_side(words, unlabelled(original), unlabelled(reversed_))


def draw_trees(words: Sequence[str], trees: Mapping[str, Iterable[Span]]) -> str:
    """Draw several unlabelled trees over the same words, one below the other, each with a title."""
    canvas = Canvas()
    top = right = 0.0
    for title, spans in trees.items():
        phrases = unlabelled(spans)
        word_xs, baseline = _draw_tree(canvas, title, words, phrases, _ORIGINAL_COLOUR, top=top)
        right = max(right, word_xs[-1] + text_width(words[-1]) / 2, _MARGIN + text_width(title))
        top = baseline + 16
    return canvas.render(right + _MARGIN, top)


def draw_asymmetry(asymmetry: Asymmetry) -> str:
    """Draw a parser's trees for an input and for its mirror image, and then the unbiased tree."""
    words = list(ascii_lowercase[: asymmetry.words])
    backwards, flipped = words[::-1], np.flip(asymmetry.scores)
    unbiased_tree = mirror(asymmetry.tree, len(words))
    panels = [
        ("This input gets", words, asymmetry.tree, asymmetry.scores, _ORIGINAL_COLOUR),
        ("Its mirror image gets", backwards, asymmetry.mirror_tree, flipped, _REVERSED_COLOUR),
        ("An unbiased parser would give", backwards, unbiased_tree, flipped, FAINT),
    ]
    canvas = Canvas()
    panel_width = max(200, _LEAST_WORD_WIDTH * len(words) + 2 * _MARGIN)
    height = 0.0
    for number, (title, panel_words, spans, scores, colour) in enumerate(panels):
        left = number * panel_width
        word_xs, baseline = _draw_tree(canvas, title, panel_words, unlabelled(spans), colour, left)
        bottom = _draw_scores(canvas, scores, panel_words, word_xs, baseline + 26)
        height = max(height, bottom)
    return canvas.render(len(panels) * panel_width + _MARGIN, height)


def _side_by_side(
    words: Sequence[str], original: Sequence[Phrase], reversed_: Sequence[Phrase]
) -> str:
    canvas = Canvas()
    left = bottom = 0.0
    for title, side_words, phrases, colour in (
        ("L", words, original, _ORIGINAL_COLOUR),
        ("L′", words[::-1], reversed_, _REVERSED_COLOUR),
    ):
        word_xs, baseline = _draw_tree(canvas, title, side_words, phrases, colour, left)
        left = word_xs[-1] + text_width(side_words[-1]) / 2 + 2 * _MARGIN
        bottom = max(bottom, baseline)
    return canvas.render(left - _MARGIN, bottom + 16)


def _draw_tree(
    canvas: Canvas,
    title: str,
    words: Sequence[str],
    phrases: Sequence[Phrase],
    colour: str,
    left: float = 0.0,
    top: float = 0.0,
) -> tuple[list[float], float]:
    """Draw a titled tree that stands on its words, and give the words' centres and baseline."""
    widths = [max(_LEAST_WORD_WIDTH, text_width(word) + 12) for word in words]
    word_xs, _ = columns(widths, left + _MARGIN)
    nodes = lay_out(phrases, word_xs)
    levels = max((node.height for node in nodes), default=0)
    baseline = top + _TITLE_HEIGHT + _LEVEL_HEIGHT * levels

    canvas.text(left + _MARGIN, top + 22, title, colour, size=15, anchor="start")
    for node in reversed(nodes):
        y = baseline - _LEVEL_HEIGHT * node.height
        canvas.text(node.x, y, node.label, colour)
        # Lines keep clear of a label or a word. Where there is neither, they meet in a point.
        line_top = y + 5 if node.label else y - 10
        for child in node.children:
            child_y = baseline - _LEVEL_HEIGHT * child.height
            line_bottom = child_y - 15 if child.is_word or child.label else child_y - 10
            canvas.line(node.x, line_top, child.x, line_bottom, colour)
    for x, word in zip(word_xs, words, strict=True):
        canvas.text(x, baseline, word, italic=True)
    return word_xs, baseline


def _draw_scores(
    canvas: Canvas, scores: Floats, words: list[str], word_xs: list[float], y: float
) -> float:
    """Write a parser's input below its words, and give the y at which it ends.

    Distances stand between the words. A matrix takes a line for each word.
    """
    xs = word_xs
    if scores.shape[-1] < len(words):
        xs = [(before + after) / 2 for before, after in pairwise(word_xs)]
    for word, row in zip(words, np.atleast_2d(scores), strict=False):
        if scores.ndim == 2:
            canvas.text(xs[0] - 34, y, word, FAINT, size=13, italic=True)
        for x, value in zip(xs, row, strict=True):
            canvas.text(x, y, f"{value:z.2f}".replace("-", "−"), INK, size=13)
        y += 20
    return y
