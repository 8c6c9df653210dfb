"""This is a small SVG canvas. The browser sets its text, so words show in any script."""

import re
import unicodedata
from html import escape
from typing import NamedTuple

INK = "#222222"
FAINT = "#6B6B6B"
TEXT_SIZE = 14
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def text_width(text: str, size: int = TEXT_SIZE) -> float:
    """Guess how wide a text will be. The guess is generous, because we do not know the font."""
    return size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in ("W", "F"):
        return 1.0
    return 0.74 if letter.isupper() else 0.6


class Stroke(NamedTuple):
    """A stroke is a line through some points. If it has no width, the shape is filled instead."""

    points: list[tuple[float, float]]
    colour: str
    width: float

    def as_svg(self) -> str:
        steps = "L".join(f"{x:.0f} {y:.0f}" for x, y in self.points)
        if self.width:
            paint = f'fill="none" stroke="{self.colour}" stroke-width="{self.width}"'
        else:
            paint = f'fill="{self.colour}"'
        return f'<path d="M{steps}" {paint}/>'


class Label(NamedTuple):
    x: float
    y: float
    text: str
    colour: str
    size: int
    anchor: str  # the part of the text that lies at x: "start", "middle" or "end"
    italic: bool

    def as_svg(self) -> str:
        style = ' font-style="italic"' if self.italic else ""
        return (
            f'<text x="{self.x:.0f}" y="{self.y:.0f}" fill="{self.colour}" font-size="{self.size}" '
            f'text-anchor="{self.anchor}"{style}>{escape(self.text)}</text>'
        )


class Drawing(str):
    """A drawing is SVG text that remembers its parts, so that it can be drawn again as a PDF."""

    width: float
    height: float
    strokes: list[Stroke]
    labels: list[Label]


class Canvas:
    """A canvas gathers lines and text. Its origin is at the top left, and y grows downward."""

    def __init__(self) -> None:
        self._strokes: list[Stroke] = []
        self._labels: list[Label] = []

    def text(
        self,
        x: float,
        y: float,
        text: object,
        colour: str = INK,
        size: int = TEXT_SIZE,
        anchor: str = "middle",
        italic: bool = False,
    ) -> None:
        valid_text = _NOT_IN_XML.sub("\ufffd", str(text))
        self._labels.append(Label(x, y, valid_text, colour, size, anchor, italic))

    def line(self, x1: float, y1: float, x2: float, y2: float, colour: str = FAINT) -> None:
        self._strokes.append(Stroke([(x1, y1), (x2, y2)], colour, 1))

    def bridge(
        self, x1: float, x2: float, y: float, height: float, colour: str, bold: bool = False
    ) -> None:
        """Draw a square arch from x1 to x2, with its feet at y."""
        corners = [(x1, y), (x1, y - height), (x2, y - height), (x2, y)]
        self._strokes.append(Stroke(corners, colour, 2.6 if bold else 1.2))

    def arrowhead(self, x: float, y: float, colour: str) -> None:
        self._strokes.append(Stroke([(x, y + 2), (x - 4, y - 6), (x + 4, y - 6)], colour, 0))

    def render(self, width: float, height: float) -> Drawing:
        lines = [
            '<svg xmlns="http://www.w3.org/2000/svg" '
            f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}" '
            'font-family="Helvetica, Arial, sans-serif" stroke-linejoin="round">',
            '<rect width="100%" height="100%" fill="white"/>',
            *(stroke.as_svg() for stroke in self._strokes),
            *(label.as_svg() for label in self._labels),
            "</svg>",
        ]
        drawing = Drawing("\n".join(lines))
        drawing.width, drawing.height = width, height
        drawing.strokes, drawing.labels = self._strokes, self._labels
        return drawing
