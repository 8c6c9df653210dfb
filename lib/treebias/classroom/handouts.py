"""`make classroom` runs this module, to make the students' lessons from the solutions."""

import ast
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat

from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.messages import note
from treebias.run.notebooks import Notebook, classroom_notebooks, commit_outputs

SOLUTIONS = "solutions"
_TITLE_MARK = " (solutions)"


def handout(solution: Notebook) -> str:
    """Give the JSON of the students' copy of a lesson, which has no outputs and no answers."""
    notebook = nbformat.reads(solution.path.read_text(encoding="utf-8"), as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(source=_blanked(cell.source), outputs=[], execution_count=None)
        else:  # the copy lies one folder higher
            cell.source = cell.source.replace("](../", "](").replace(_TITLE_MARK, "")
    return str(nbformat.writes(notebook)) + "\n"


def handout_path(solution: Notebook) -> Path:
    return solution.path.parents[1] / solution.path.name


def refresh() -> None:
    """Execute the explorer and the solutions, and write the students' copies."""
    # This file is left behind if a notebook fails, so that its traceback can be read.
    executed = Path(tempfile.mkdtemp(prefix="treebias-"), "executed.ipynb")
    for notebook in classroom_notebooks():
        note(f"Refreshing {notebook.name}")
        notebook.execute(executed, {})
        commit_outputs(executed, notebook)
        if notebook.path.parent.name == SOLUTIONS:
            write_text(handout_path(notebook), handout(notebook))
    executed.unlink()
    executed.parent.rmdir()


def _blanked(source: str) -> str:
    """Put three dots in place of each prediction, and of the body of each tested function."""
    cell = ast.parse(source)
    blanks = []  # each has the first and the last position of an answer, and what replaces it
    for call in _calls(cell, "sheet.predict"):
        answer = call.args[1]
        start, end = (answer.lineno, answer.col_offset), (answer.end_lineno, answer.end_col_offset)
        blanks.append((start, end, b"..."))

    tested = {ast.unparse(call.args[0]) for call in _calls(cell, "sheet.test")}
    for function in cell.body:
        if isinstance(function, ast.FunctionDef) and function.name in tested:
            first = function.body[1] if ast.get_docstring(function) else function.body[0]
            # The whole of the last line goes, since its comment could give the answer away.
            start, end = (first.lineno, first.col_offset), (function.end_lineno, sys.maxsize)
            blanks.append((start, end, b"return ...  # your code here"))

    lines = source.encode().split(b"\n")  # ast counts columns in bytes, and lines from 1
    for (first_line, first_column), (last_line, last_column), blank in sorted(blanks, reverse=True):
        before = lines[first_line - 1][:first_column]
        after = lines[last_line - 1][last_column:]
        lines[first_line - 1 : last_line] = [before + blank + after]
    return b"\n".join(lines).decode()


def _calls(cell: ast.Module, function: str) -> list[Any]:
    calls = [node for node in ast.walk(cell) if isinstance(node, ast.Call)]
    return [call for call in calls if ast.unparse(call.func) == function]


if __name__ == "__main__":
    refresh()
