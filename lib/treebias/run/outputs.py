"""A user's notebook may show plots without a `Lesson`, and this module puts them in the report."""

import base64
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path

import nbformat

from treebias.engine.jobs.files import read_json, replacing, write_json
from treebias.notebook.lesson import PAGE_FORMAT, Page, file_prefix, page_file
from treebias.run.notebooks import Notebook

_PANDAS_MARKS = ('class="dataframe"', '<table id="T_')  # of a data frame, and of a styled one


def report_plain_outputs(executed: str, notebook: Notebook, draft: Path) -> None:
    """Save an executed notebook's plots below `draft`, and add them to its part of the report.

    A data frame gets only a note. Its output holds just the rows and digits that pandas displays,
    so a table is saved only by `lesson.table`, which has its data.
    """
    prefix = file_prefix(notebook.lesson_name)
    file = page_file(draft, prefix)
    page = Page(**read_json(file, PAGE_FORMAT)) if file.exists() else Page()
    plot_numbers = count(1)
    for cell_number, output in _outputs(executed):
        is_saved_by_lesson = output.get("text/plain", "").startswith("[")  # as in [figure_4]
        if "image/png" in output and not is_saved_by_lesson:
            image = f"figures/{prefix}_output_{next(plot_numbers)}.png"
            with replacing(draft / image) as temporary:
                temporary.write_bytes(base64.b64decode(output["image/png"]))
            page.items.append({"image": image, "caption": f"From cell [{cell_number}]."})
        elif any(mark in output.get("text/html", "") for mark in _PANDAS_MARKS):
            text = (
                f"Cell [{cell_number}] shows a table, which you can read in the notebook. "
                "To have it here and as CSV and LaTeX, show it with lesson.table."
            )
            page.items.append({"text": text})
    write_json(file, PAGE_FORMAT, asdict(page))


def _outputs(executed: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each output's contents by MIME type, with the number of the cell that made it."""
    for cell in nbformat.reads(executed, as_version=4).cells:
        for output in cell.get("outputs", ()):
            yield cell.execution_count, output.get("data", {})
