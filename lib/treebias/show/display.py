"""These functions write a cell's output, escaped so that a user's words never act as markup."""

import base64
from html import escape

import pandas as pd
from IPython.display import display

from treebias.show import tables
from treebias.show.svg import Drawing

_SMALLEST_ZOOM = 0.7  # below this, the words of a drawing cannot be read


def show(html: str, plain: str) -> None:
    """Display the HTML in a browser. The plain text is for terminals, and nbval compares it."""
    display({"text/html": html, "text/plain": plain}, raw=True)


def show_text(text: str, style: str = "") -> None:
    show(as_paragraph(text, style), text)


def show_table(table: pd.DataFrame, caption: str = "") -> None:
    if table.empty:
        plain = "With these parameters, the table has no rows."
        html = as_paragraph(plain)
    else:
        plain = tables.as_plain(table)
        html = tables.as_html(table)
    if caption:
        plain += f"\n{caption}"
        html += f"\n{as_caption(caption)}"
    show(html, plain)


def as_paragraph(text: str, style: str = "") -> str:
    style_attribute = f' style="{style}"' if style else ""
    return f'<p class="{tables.PLAIN_TEXT}"{style_attribute}>{escape(text)}</p>'


def as_caption(text: str) -> str:
    return f'<p class="{tables.PLAIN_TEXT}"><small>{escape(text)}</small></p>'


def as_image(svg: str, description: str) -> str:
    """Embed an SVG drawing in HTML."""
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return legible_image(source, description, svg.width if isinstance(svg, Drawing) else 0)


def legible_image(source: str, description: str, width: float) -> str:
    """Write HTML for an image that shrinks on a narrow screen while it is legible, then scrolls.

    `width` is its full width in pixels, or 0 if that is not known.
    """
    style = f"max-width:100%;min-width:{_SMALLEST_ZOOM * width:.0f}px"
    if width:
        style += f";width:{width:.0f}px"
    image = f'<img src="{escape(source)}" alt="{escape(description)}" style="{style}">'
    return f'<div style="overflow-x:auto">{image}</div>'
