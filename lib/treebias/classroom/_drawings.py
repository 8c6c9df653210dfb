"""Drawings for the explorer."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from treebias.branching.reversal import Span
from treebias.report.branching.drawings import _MARGIN, _ORIGINAL, _REVERSED, _phrases, _tree
from treebias.report.svg import Canvas, text_width


def draw_parses(words: Sequence[str], original: Iterable[Span], reversed_: Iterable[Span]) -> str:
    canvas, left, bottom = Canvas(), 0.0, 0.0
    sides = ("L", words, original, _ORIGINAL), ("L′", words[::-1], reversed_, _REVERSED)
    for title, own, spans, colour in sides:
        xs, base = _tree(canvas, left, title, own, _phrases(spans), colour)
        left, bottom = xs[-1] + text_width(own[-1]) / 2 + 2 * _MARGIN, max(bottom, base)
    return canvas.render(left - _MARGIN, bottom + 16)


def as_image(svg: str, about: str) -> str:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<img src="{source}" alt="{escape(about)}" style="max-width:100%">'
