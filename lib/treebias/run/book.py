"""Executed notebooks as a site that works offline: `make book`, and the pages of a run."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from treebias.core.errors import TreebiasError
from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.paths import project_dir
from treebias.run.notebooks import Notebook, classroom_notebooks, find_notebooks

_PARTS = {
    "pretraining": "Ju et al.: pretraining on structure",
    "branching": "Li et al.: branching bias",
    "beyond": "Beyond the papers",
    "classroom": "Two lessons, with answers",
}
_FRONT = """# Two papers on syntax and language models

Does pretraining on bare structure help a language model learn English? And do the trees that we
take out of language models lean to one side? Each page rebuilds one section of a paper, and shows
the code that does it.
"""


def build_book(executed: Mapping[Notebook, str], has_report: bool = False) -> dict[str, bytes]:
    """The site's files by their paths, from each notebook's JSON. None is executed again."""
    contents = _FRONT + '\n<p><a href="../index.html">Back to the report</a></p>\n' * has_report
    for part, notebooks in groupby(
        executed, lambda own: own.name.rpartition("/")[0].partition("/")[0]
    ):
        caption = f":caption: '{_PARTS[part]}'\n" if part in _PARTS else ""
        pages = "".join(f"{own.page}\n" for own in notebooks)
        contents += f"\n```{{toctree}}\n:maxdepth: 1\n{caption}\n{pages}```\n"
    with tempfile.TemporaryDirectory(prefix="treebias-") as scratch:
        source, site = Path(scratch, "source"), Path(scratch, "build", "site")
        write_text(source / "index.md", contents)
        write_text(source / "conf.py", "from treebias.run.book_settings import *\n")
        for notebook, text in executed.items():
            write_text(source / f"{notebook.page}.ipynb", text)
        command = [
            sys.executable,
            "-P",
            "-X",
            "utf8",
            "-m",
            "sphinx",
            "-q",
            "-d",
            Path(scratch, "trees"),
            source,
            site,
        ]
        done = subprocess.run(
            [*map(str, command)], capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode:
            raise TreebiasError(f"the pages could not be built: {done.stderr.strip()[-500:]}")
        files = (path for path in site.rglob("[!.]*") if path.is_file() and path.suffix != ".map")
        return {path.relative_to(site).as_posix(): path.read_bytes() for path in files}


def main() -> None:
    lessons = [own for own in classroom_notebooks() if "solutions" in own.name]
    files = build_book({own: own.path.read_text("utf-8") for own in [*find_notebooks(), *lessons]})
    folder = project_dir() / "book"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    print(folder / "index.html")


if __name__ == "__main__":
    main()
