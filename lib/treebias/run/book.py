"""This module turns executed notebooks into a site that works offline, for `make book` and runs."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

from treebias.core.errors import TreebiasError
from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.paths import project_dir
from treebias.run.notebooks import Notebook, classroom_notebooks, find_notebooks, reference_pages
from treebias.show.display import legible_image

_PARTS = {
    "pretraining": "Ju et al.: pretraining on structure",
    "branching": "Li et al.: branching bias",
    "beyond": "Beyond the papers",
    "classroom": "Two lessons, with answers",
    "glossary": "Reference",
}
_INTRODUCTION = """# Two papers on syntax and language models

Does pretraining on bare structure help a language model learn English? And do the trees that we
take out of language models favour one branching direction? Each page rebuilds one section of
a paper, and shows the code that does it.
"""


def build_book(executed: Mapping[Notebook, str], has_report: bool = False) -> dict[str, bytes]:
    """Build the site from each notebook's JSON, executing nothing, and give its files by path."""
    reference = {notebook: notebook.path.read_text("utf-8") for notebook in reference_pages()}
    with tempfile.TemporaryDirectory(prefix="treebias-") as scratch:
        source, site = Path(scratch, "source"), Path(scratch, "build", "site")
        write_text(source / "index.md", _front_page([*executed, *reference], has_report))
        write_text(source / "conf.py", "from treebias.run.book_settings import *\n")
        for notebook, text in {**reference, **executed}.items():
            write_text(source / f"{notebook.page}.ipynb", _with_legible_plots(text))
        _run_sphinx(source, site, cache=Path(scratch, "trees"))
        files = [path for path in site.rglob("[!.]*") if path.is_file() and path.suffix != ".map"]
        return {path.relative_to(site).as_posix(): path.read_bytes() for path in files}


def _with_legible_plots(notebook_json: str) -> str:
    """Give each plot a form in HTML, since Sphinx would drop its description and shrink it."""
    notebook = json.loads(notebook_json)
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
    for output in outputs:
        forms, metadata = output.get("data", {}), output.get("metadata", {})
        if "image/png" in forms and "text/html" not in forms:
            source = "data:image/png;base64," + "".join(forms.pop("image/png"))
            width = metadata.get("image/png", {}).get("width", 0)
            forms["text/html"] = legible_image(source, metadata.get("alt", "A plot"), width)
    return json.dumps(notebook)


def _front_page(notebooks: Iterable[Notebook], has_report: bool) -> str:
    """Write the first page in Markdown, with a table of contents for each folder of notebooks."""
    text = _INTRODUCTION
    if has_report:
        text += '\n<p><a href="../index.html">Back to the report</a></p>\n'
    for folder, in_folder in groupby(notebooks, _top_folder):
        caption = f":caption: '{_PARTS[folder]}'\n" if folder in _PARTS else ""
        pages = "".join(f"{notebook.page}\n" for notebook in in_folder)
        text += f"\n```{{toctree}}\n:maxdepth: 1\n{caption}\n{pages}```\n"
    return text


def _top_folder(notebook: Notebook) -> str:
    """Give a notebook's first folder, or its own name if it lies in none."""
    return notebook.name.partition("/")[0]


def _run_sphinx(source: Path, site: Path, cache: Path) -> None:
    python = [sys.executable, "-P", "-X", "utf8"]
    command = [*python, "-m", "sphinx", "-q", "-d", str(cache), str(source), str(site)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise TreebiasError(
            f"the notebooks could not be turned into web pages. "
            f"Sphinx said: {done.stderr.strip()[-500:]}"
        )


def main() -> None:
    """Write the book of the committed notebooks into the project's folder `book`."""
    lessons = [notebook for notebook in classroom_notebooks() if "solutions" in notebook.name]
    notebooks = [*find_notebooks(), *lessons]
    files = build_book({notebook: notebook.path.read_text("utf-8") for notebook in notebooks})
    folder = project_dir() / "book"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    print(folder / "index.html")


if __name__ == "__main__":
    main()
