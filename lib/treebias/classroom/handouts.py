"""The students' copies of the lessons, made from the solutions. `make classroom` runs this."""

import ast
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
    """Without outputs, predictions, or the bodies of the functions that the worksheet tests."""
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
    # Kept if a notebook fails, since the error points into it.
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
    statements = ast.parse(source).body
    tested = {ast.unparse(call.args[0]) for call in _calls(statements, "sheet.test")}
    answers = [call.args[1] for call in _calls(statements, "sheet.predict")]
    cuts = [(answer, answer, "...") for answer in answers]
    for function in statements:
        if isinstance(function, ast.FunctionDef) and function.name in tested:
            body = function.body[bool(ast.get_docstring(function)) :]
            cuts.append((body[0], body[-1], "return ...  # your code here"))

    lines = source.encode().split(b"\n")  # ast counts columns in bytes
    for first, last, blank in sorted(cuts, key=lambda cut: -cut[0].lineno):
        before = lines[first.lineno - 1][: first.col_offset]
        after = lines[last.end_lineno - 1][last.end_col_offset :] if last in answers else b""
        lines[first.lineno - 1 : last.end_lineno] = [before + blank.encode() + after]
    return b"\n".join(lines).decode()


def _calls(statements: list[ast.stmt], name: str) -> list[Any]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == name]


if __name__ == "__main__":
    refresh()
