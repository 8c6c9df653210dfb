"""A small SVG canvas. The browser sets the text, so words in any script show as they are."""

import re
import unicodedata
from html import escape

INK = "#222222"
FAINT = "#6B6B6B"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def text_width(text: str, size: int = 14) -> float:
    """A generous guess, since the font is the reader's."""
    return size * sum(
        1.0 if unicodedata.east_asian_width(c) in "WF" else 0.74 if c.isupper() else 0.6
        for c in text
    )


class Canvas:
    def __init__(self) -> None:
        self.parts: list[str] = []

    def text(
        self,
        x: float,
        y: float,
        text: object,
        colour: str = INK,
        size: int = 14,
        anchor: str = "middle",
        italic: bool = False,
    ) -> None:
        style = ' font-style="italic"' if italic else ""
        content = escape(_NOT_IN_XML.sub("\ufffd", str(text)))
        self.parts.append(
            f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" font-size="{size}" '
            f'text-anchor="{anchor}"{style}>{content}</text>'
        )

    def line(self, x1: float, y1: float, x2: float, y2: float, colour: str = FAINT) -> None:
        self._path(f"M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}", colour, 1)

    def bridge(
        self, x1: float, x2: float, y: float, height: float, colour: str, bold: bool = False
    ) -> None:
        """A square arch from x1 to x2, above y."""
        top = y - height
        self._path(f"M{x1:.0f} {y:.0f}V{top:.0f}H{x2:.0f}V{y:.0f}", colour, 2.6 if bold else 1.2)

    def arrowhead(self, x: float, y: float, colour: str) -> None:
        self.parts.append(f'<path d="M{x:.0f} {y + 2:.0f}l-4 -8h8z" fill="{colour}"/>')

    def render(self, width: float, height: float) -> str:
        return "\n".join(
            [
                '<svg xmlns="http://www.w3.org/2000/svg" '
                f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}" '
                'font-family="Helvetica, Arial, sans-serif">',
                '<rect width="100%" height="100%" fill="white"/>',
                *self.parts,
                "</svg>",
            ]
        )

    def _path(self, steps: str, colour: str, width: float) -> None:
        self.parts.append(
            f'<path d="{steps}" fill="none" stroke="{colour}" stroke-width="{width}" '
            'stroke-linejoin="round"/>'
        )
