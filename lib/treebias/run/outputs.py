"""The plots and data frames that a notebook shows by itself, and not through a Lesson."""

import base64
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import nbformat
import nh3
from bs4 import BeautifulSoup

from treebias.engine.jobs.files import read_json, replacing, write_json
from treebias.notebook.lesson import PAGE_FORMAT, Page, file_prefix, page_file
from treebias.run.notebooks import Notebook

_TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}
_SPANS = {"th": {"rowspan", "colspan"}}


def report_plain_outputs(executed: str, notebook: Notebook, draft: Path) -> None:
    """Add them to the notebook's part of the report, and save the plots below `draft`.

    A data frame is not saved, since pandas shows only some of its rows, text and digits.
    """
    prefix, numbers = file_prefix(notebook.lesson_name), count(1)
    file = page_file(draft, prefix)
    page = Page(**read_json(file, PAGE_FORMAT)) if file.exists() else Page()
    for cell, data in _outputs(nbformat.reads(executed, as_version=4)):
        caption = f"From cell [{cell}]."
        html = BeautifulSoup(data.get("text/html", ""), "html.parser")
        if "image/png" in data and not data.get("text/plain", "").startswith("["):
            image = f"figures/{prefix}_output_{next(numbers)}.png"
            with replacing(draft / image) as temporary:
                temporary.write_bytes(base64.b64decode(data["image/png"]))
            page.items.append({"image": image, "caption": caption})
        elif table := html.select_one("table.dataframe, table[id^=T_]"):
            shown = nh3.clean(str(table), tags=_TABLE_TAGS, attributes=_SPANS)
            caption += " To save its values as CSV and LaTeX, show it with `lesson.table`."
            page.items.append({"table": shown, "name": "", "caption": caption})
    write_json(file, PAGE_FORMAT, asdict(page))


def _outputs(book: Any) -> Iterator[tuple[int, dict[str, str]]]:
    for cell in book.cells:
        for output in cell.get("outputs", ()):
            yield cell.execution_count, output.get("data", {})
