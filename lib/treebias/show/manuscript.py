"""This module makes figures for a paper: PDFs with real fonts, as wide as one column."""

import io
import textwrap
from collections.abc import Callable
from typing import Any

from matplotlib import rc_context
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator

from treebias.show.figures import TRUETYPE, Plot
from treebias.show.svg import TEXT_SIZE, Drawing

_COLUMN_INCHES = 3.03  # the width of a column in an ACL paper
_FONT_POINTS = 7
_LINE_LETTERS = 52  # that fit across the column
_ROW_NAME_LETTERS = 27  # that fit in one line of a row's name
_Y_LABEL_LETTERS = 28
_MARK_ZOOM = 0.62  # lines and dots shrink to this share of their size in a notebook
_MOST_STACKED = 3  # if more panels than this share a y axis, they go two to a row
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def drawn(plot: Callable[[], Figure], column: bool = False, footer: str = "") -> Figure:
    """Call a plotting function without changing the style of the caller's other plots."""
    with rc_context():
        figure = plot()
        if footer:
            figure.supxlabel(footer, fontsize="small", wrap=True)
        figure.draw_without_rendering()  # ticks take their style when first drawn
        return for_column(figure) if column else figure


def as_pdf(figure: Figure | Drawing) -> bytes:
    """Render a figure as a PDF. A plot is laid out anew in place, so save other formats first."""
    page = _redraw(figure) if isinstance(figure, Drawing) else for_column(figure)
    buffer = io.BytesIO()
    with rc_context(TRUETYPE):
        page.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()


def for_column(figure: Figure) -> Figure:
    """Stack a figure's panels in one column of a paper, with text that is legible at that width."""
    panels_height = _stack_panels(figure)
    for mark in figure.findobj():
        _shrink(mark)
    for legend in figure.findobj(Legend):
        _remake_legend(legend, figure)
    for text in figure.findobj(Text):
        text.set_fontsize(_FONT_POINTS)
    height = panels_height + (0.2 * len(figure.legends) + 0.15 * len(figure.texts))
    figure.set_size_inches(_COLUMN_INCHES, height or _COLUMN_INCHES)
    figure.set_layout_engine("constrained")
    return figure


def _stack_panels(figure: Figure) -> float:
    """Move the panels into rows of one or two, and give the height that they need, in inches."""
    panel_of = _panel_of_each_axes(figure)
    panels = list(dict.fromkeys(panel_of.values()))
    groups = {panel: _sharing_y_axis(panel, panels) for panel in panels}
    names = {panel: _y_tick_names(groups[panel]) for panel in panels}

    rows = []
    for panel, group in groups.items():
        place = group.index(panel)
        if len(group) <= _MOST_STACKED:
            rows.append([panel])
        elif place % 2 == 0:
            rows.append(group[place : place + 2])
    heights = [_row_height(row, names[row[0]]) for row in rows]

    grid = figure.add_gridspec(max(1, len(rows)), 2, height_ratios=heights or None)
    for y, row in enumerate(rows):
        for x, panel in enumerate(row):
            is_full_width = len(groups[panel]) <= _MOST_STACKED
            panel.set_subplotspec(grid[y, :] if is_full_width else grid[y, x])
            _relabel(panel, names[panel], is_leftmost=x == 0, panels_in_row=len(row))
    for axes, panel in panel_of.items():
        axes.set_subplotspec(panel.get_subplotspec())
    return sum(heights)


def _panel_of_each_axes(figure: Figure) -> dict[Any, Any]:
    """Map each axes to the first one in its place. After `twinx`, two axes make one panel."""
    first_in_place: dict[Any, Any] = {}
    panel_of = {}
    for axes in figure.axes:
        place = axes.get_subplotspec()
        if place and axes.get_label() != "<colorbar>":
            panel_of[axes] = first_in_place.setdefault(place, axes)
    return panel_of


def _sharing_y_axis(panel: Any, panels: list[Any]) -> list[Any]:
    shared = panel.get_shared_y_axes()
    return [other for other in panels if other is panel or shared.joined(panel, other)]


def _y_tick_names(group: list[Any]) -> list[str]:
    """Give the tick labels of a shared y axis, which only one of the panels may show."""
    labels = max((panel.get_yticklabels() for panel in group), key=len)
    return [label.get_text() for label in labels]


def _has_named_rows(panel: Any) -> bool:
    """Tell whether the y axis lists names from the top down, as `name_rows` leaves it."""
    return bool(panel.yaxis_inverted() and not panel.images and len(panel.get_yticks()))


def _row_height(row: list[Any], names: list[str]) -> float:
    if _has_named_rows(row[0]):
        is_wrapped = any(len(name) > _ROW_NAME_LETTERS for name in names)
        inches_per_name = 0.28 if is_wrapped else 0.19
        return 0.55 + inches_per_name * len(names)
    return 1.26 if len(row) > 1 else 1.8


def _relabel(panel: Any, names: list[str], is_leftmost: bool, panels_in_row: int) -> None:
    """Wrap a panel's labels and thin out its ticks, so that they fit its new width."""
    panel.tick_params(labelsize=_FONT_POINTS, pad=1, labelleft=is_leftmost)
    panel.yaxis.label.set_visible(is_leftmost)
    if _has_named_rows(panel) and len(names) == len(panel.get_yticks()):
        wrapped_names = [textwrap.fill(name, _ROW_NAME_LETTERS) for name in names]
        panel.set_yticks(panel.get_yticks(), wrapped_names)
    if isinstance(panel.xaxis.get_major_locator(), AutoLocator):
        panel.locator_params("x", nbins=5 - panels_in_row)

    name_letters = min(_ROW_NAME_LETTERS, max(map(len, names), default=0))
    panel_letters = (_LINE_LETTERS - name_letters) // panels_in_row
    _wrap(panel.title, panel_letters)
    _wrap(panel.xaxis.label, panel_letters)
    _wrap(panel.yaxis.label, _Y_LABEL_LETTERS)


def _wrap(text: Text, letters: int) -> None:
    text.set_text(textwrap.fill(text.get_text(), letters))


def _shrink(mark: Any) -> None:
    """Make a line thinner or a dot smaller. Any other part of a figure is left as it is."""
    if isinstance(mark, Line2D):
        mark.set_linewidth(_MARK_ZOOM * mark.get_linewidth())
        mark.set_markersize(_MARK_ZOOM * mark.get_markersize())
    if isinstance(mark, PathCollection | LineCollection):
        widths: Any = mark.get_linewidth()
        mark.set_linewidth([_MARK_ZOOM * width for width in widths])
    if isinstance(mark, PathCollection):
        mark.set_sizes(_MARK_ZOOM**2 * mark.get_sizes())  # these are areas


def _remake_legend(legend: Any, figure: Figure) -> None:
    """Replace a legend with a tighter one, since its spacing cannot change once it is made."""
    labels = [text.get_text() for text in legend.get_texts()]
    longest = max(map(len, labels), default=0)
    columns_that_fit = max(1, _LINE_LETTERS // (8 + longest))  # a mark is about 8 letters wide
    options = {
        "fontsize": _FONT_POINTS,
        "frameon": legend.get_frame_on(),
        "columnspacing": 1,
        "handlelength": 1.4,
    }
    owner, marks = legend.parent, legend.legend_handles
    legend.remove()
    if owner is figure:
        fits_one_line = sum(6 + len(label) for label in labels) <= _LINE_LETTERS
        columns = len(labels) if fits_one_line else columns_that_fit
        figure.legend(marks, labels, loc="outside upper center", ncols=columns, **options)
    else:
        columns = min(2, columns_that_fit) if len(labels) > 3 else 1
        owner.legend(marks, labels, ncols=columns, **options)


def _redraw(drawing: Drawing) -> Figure:
    """Copy a drawing to matplotlib, with text as large as a plot's. It may overflow a column."""
    points_per_unit = _FONT_POINTS / TEXT_SIZE
    width, height = drawing.width, drawing.height
    figure = Plot(figsize=(width * points_per_unit / 72, height * points_per_unit / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    for stroke in drawing.strokes:
        is_filled = not stroke.width
        thickness = stroke.width * points_per_unit
        axes.add_patch(
            Polygon(
                stroke.points, closed=is_filled, fill=is_filled, color=stroke.colour, lw=thickness
            )
        )
    for label in drawing.labels:
        axes.text(
            label.x,
            label.y,
            label.text,
            color=label.colour,
            size=0.92 * label.size * points_per_unit,  # DejaVu is wider than a browser's font
            ha=_ALIGNMENTS[label.anchor],
            style="italic" if label.italic else "normal",
            family="DejaVu Sans",
            parse_math=False,
        )
    return figure
