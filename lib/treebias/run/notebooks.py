"""This module finds notebooks, executes them with papermill, and cleans their outputs."""

import ast
import json
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat

from treebias.core.errors import InputError, TreebiasError, reason, unknown_name
from treebias.engine.jobs.files import naming, replacing, write_text
from treebias.engine.jobs.paths import is_checkout, project_dir

if TYPE_CHECKING:
    from treebias.engine.study.study import Study

_BAD_INPUT = ("InputError", "FormatError", "HeadError")
_FOLDERS = (".", "pretraining", "branching", "beyond")  # in reading order
_READ_LAST = "bring_your_own"  # the notebooks in its folder have no numbers to sort by
_BEYOND_THE_PAPERS = ("pretraining/5_", "beyond/")
_CLASSROOM = "classroom/"
_COPIES = "treebias-notebooks"
_BOOK_PAGES = ("index", "search", "genindex")  # Sphinx makes these itself
_WIDGET = "application/vnd.jupyter.widget-view+json"


class NotebookError(TreebiasError):
    """A cell has failed. `bad_input` tells whether the user's input was the cause."""

    def __init__(self, message: str, bad_input: bool = False) -> None:
        super().__init__(message)
        self.bad_input = bad_input


@dataclass(frozen=True)
class Notebook:
    name: str  # its path below notebooks/, without .ipynb
    path: Path
    is_apart: bool = False  # it lies outside the notebooks' folder

    @property
    def is_beyond_the_papers(self) -> bool:
        return self.name.startswith(_BEYOND_THE_PAPERS)

    @cached_property
    def _text(self) -> str:
        return self.path.read_text(encoding="utf-8", errors="replace")

    @property
    def has_lesson(self) -> bool:
        return "Lesson(" in self._text

    @property
    def is_listed(self) -> bool:
        """Tell whether a run executes this notebook without being given its name.

        It does if the notebook gives its own name to a Lesson, or has parameters but no Lesson.
        That leaves out a copy, which gives the original's name, and a scratch notebook.
        """
        if not self.has_lesson:
            return bool(re.search(r'"tags": *\[[^]]*"parameters"', self._text))
        return f'\\"{self.name}\\"' in self._text or f"'{self.name}'" in self._text

    @property
    def lesson_name(self) -> str:
        """Give the name that its files are saved under, so that a copy replaces none of ours."""
        if self.has_lesson and self.is_listed and not self.is_apart:
            return self.name
        folder, slash, stem = self.name.rpartition("/")
        return f"{folder}{slash}own_{stem}"

    @property
    def page(self) -> str:
        """Give the name of its page in the book."""
        return f"{self.name}_" if self.name in _BOOK_PAGES else self.name

    @cached_property
    def title(self) -> str:
        """Give the heading that the notebook starts with, or else its name."""
        cells = _read(self.path).cells
        if cells and cells[0].source.startswith("#"):
            return str(cells[0].source).partition("\n")[0].lstrip("# ")
        return self.name

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Read the values in the cell tagged `parameters`, without executing it."""
        cells = _read(self.path).cells
        source = "\n".join(cell.source for cell in cells if "parameters" in _tags(cell))
        try:
            statements: list[Any] = ast.parse(source).body
        except SyntaxError as error:
            raise self._bad_parameter(error.text or "") from None
        values = {}
        for statement in statements:
            try:
                is_annotated = isinstance(statement, ast.AnnAssign)
                target = statement.target if is_annotated else statement.targets[0]
                values[target.id] = ast.literal_eval(statement.value)
            except (ValueError, AttributeError):
                raise self._bad_parameter(ast.get_source_segment(source, statement) or "") from None
        return values

    def _bad_parameter(self, line: str) -> InputError:
        return InputError(
            f"{self.path}: the cell tagged `parameters` may hold only `name = literal` lines, such "
            f"as `seeds = 3`. Move `{line.strip()}` to a later cell."
        )

    def studies(self, parameters: Mapping[str, Any]) -> "list[Study]":
        """Execute the cells tagged `experiment` in this process, and list the studies they make.

        That runs none of the studies' jobs.
        """
        names = self.defaults | dict(parameters) | {"__name__": "__main__"}
        # As in a kernel, the user's modules come after Python's own.
        for folder in (str(Path.cwd()), str(self.path.parent)):
            if folder not in sys.path:
                sys.path.append(folder)
        for number, cell in enumerate(_code_cells(_read(self.path)), 1):
            if "experiment" not in _tags(cell):
                continue
            without_magics = re.sub(r"(?m)^[%!].*", "", cell.source)  # those need a kernel
            try:
                with redirect_stdout(sys.stderr):
                    exec(without_magics, names)
            except TreebiasError:
                raise
            except Exception as error:
                where = _where_it_stopped(self.name, number, cell.source)
                raise NotebookError(f"{reason(error)}\n{where}") from None
        return list(getattr(names.get("lesson"), "studies", []))

    def execute(self, to: Path, parameters: Mapping[str, Any]) -> None:
        """Execute the notebook into the file `to`. Its progress shows on our standard error."""
        import papermill

        from treebias.engine.study.outcome import NotReproduced
        from treebias.notebook.lesson import NAME_SETTING

        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        to.parent.mkdir(parents=True, exist_ok=True)
        try:
            with (
                _this_python(self.path.parent),
                environment({NAME_SETTING: self.lesson_name}),
                naming(to),
            ):
                papermill.execute_notebook(
                    _escape_braces(self.path),
                    _escape_braces(to),
                    dict(parameters),
                    kernel_name="python3",
                    progress_bar=False,
                    stderr_file=sys.stderr,
                    start_timeout=300,
                    iopub_timeout=120,
                    execution_timeout=None,  # training may rightly take days
                )
        except papermill.PapermillExecutionError as error:
            if error.ename == NotReproduced.__name__:
                raise NotReproduced(error.evalue) from None
            where = _where_it_stopped(self.name, error.exec_count, error.source)
            bad_input = error.ename in _BAD_INPUT
            cause = error.evalue if bad_input else f"{error.ename}: {error.evalue}"
            raise NotebookError(f"{cause}\n{where}", bad_input) from None
        except RuntimeError as error:  # the kernel died
            cells = _code_cells(_read(to))
            started = [cell.source for cell in cells if cell.metadata.papermill.start_time]
            where = _where_it_stopped(self.name, len(started), started[-1] if started else "")
            raise NotebookError(f"{error}\n{where}") from None
        # papermill ends a notebook quietly on an interrupt.
        if any(cell.metadata.papermill.status != "completed" for cell in _read(to).cells):
            raise KeyboardInterrupt


def find_notebooks(only: Sequence[str] = (), root: Path | None = None) -> list[Notebook]:
    """Find the notebooks that `only` names, or else all the listed ones, in reading order.

    A name is a path to a file, a notebook's name, a section such as 4.1, or a folder. The
    classroom's notebooks are found only by their paths.
    """
    notebooks = [
        notebook for notebook in _every_notebook(root) if not notebook.name.startswith(_CLASSROOM)
    ]
    if not only:
        return [notebook for notebook in notebooks if notebook.is_listed]

    # A path to a file is that very file, though one of ours may have its name.
    files = [Path(name) for name in only if name.endswith(".ipynb") and Path(name).is_file()]
    names = {_plain_name(name) for name in only if Path(name) not in files}
    for name in sorted(names):
        if not any(name in _aliases(notebook) for notebook in notebooks):
            raise unknown_name("notebook", name, [notebook.path.stem for notebook in notebooks])
    chosen = [notebook for notebook in notebooks if names & _aliases(notebook)]

    for path in files:
        notebook = _notebook_at(path, notebooks)
        if notebook in chosen:
            continue
        if any(other.name == notebook.name for other in chosen):
            raise InputError(
                f"{path}: another notebook of this run has that name, and their outputs would "
                "replace each other. Rename this one."
            )
        chosen.append(notebook)
    return chosen


def _plain_name(name: str) -> str:
    return name.replace("\\", "/").removeprefix("notebooks/").removesuffix(".ipynb").rstrip("/")


def _notebook_at(path: Path, known: Sequence[Notebook]) -> Notebook:
    for notebook in known:
        if notebook.path.samefile(path):
            return notebook
    return Notebook(path.stem, path.absolute(), is_apart=True)


def left_out(root: Path | None) -> list[Notebook]:
    """Find the notebooks that are not listed although they have a Lesson, as a copy has."""
    notebooks = []
    for notebook in _every_notebook(root):
        is_among_ours = "/" not in notebook.name or notebook.name.startswith(_FOLDERS[1:])
        if is_among_ours and notebook.has_lesson and not notebook.is_listed:
            notebooks.append(notebook)
    return notebooks


def readers_copies() -> Path | None:
    """Find the folder that `treebias lab` has filled, if we are in it or just above it."""
    for folder in (Path.cwd(), Path.cwd() / _COPIES):
        if (folder / "00_start_here.ipynb").is_file():
            return folder
    return None


def classroom_notebooks() -> list[Notebook]:
    """List the explorer and the solutions. The students' copies are made from those."""
    return [
        notebook
        for notebook in _every_notebook()
        if notebook.name.startswith(_CLASSROOM)
        and not (notebook.path.parent / "solutions" / notebook.path.name).exists()
    ]


def reference_pages() -> list[Notebook]:
    """List the notebooks that every book has. They hold no code, so no run executes them."""
    return [notebook for notebook in _every_notebook() if notebook.name == "glossary"]


def notebooks_to_open(folder: Path | None) -> Path:
    """Give a clone's notebooks, or else copy them to a folder, replacing no file that is there."""
    if folder is None and is_checkout():
        return project_dir() / "notebooks"
    folder = folder or Path(_COPIES)
    for name, path in _files("*").items():
        if not (folder / name).exists():
            with replacing(folder / name) as temporary:
                shutil.copyfile(path, temporary)
    return folder


def sendable(executed: Path, parameters: Mapping[str, Any], hide: Callable[[Any], Any]) -> str:
    """Give an executed notebook as it may be sent on, without papermill's record of its paths."""
    from papermill.translators import PythonTranslator

    result = _without_progress(_read(executed))
    result.metadata.pop("papermill", None)
    for cell in result.cells:
        if "injected-parameters" in _tags(cell):
            cell.source = PythonTranslator.codify(hide(dict(parameters)))
        if cell.cell_type == "code":
            cell.update(nbformat.from_dict(hide({"source": cell.source, "outputs": cell.outputs})))
    return str(nbformat.writes(result)) + "\n"


def commit_outputs(executed: Path, notebook: Notebook) -> None:
    """Give the project's notebook these outputs, without the times and paths of their run."""
    result = _without_progress(_read(executed))
    result.cells = [cell for cell in result.cells if "injected-parameters" not in _tags(cell)]
    result.metadata = _read(notebook.path).metadata
    for number, cell in enumerate(_code_cells(result), 1):
        cell.execution_count = number
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = number
    for cell in result.cells:
        cell.metadata = {"tags": _tags(cell)} if _tags(cell) else {}
    write_text(notebook.path, nbformat.writes(result) + "\n")


def _files(pattern: str, root: Path | None = None) -> dict[str, Path]:
    """Find files by their paths below notebooks/, but no hidden ones, such as checkpoints."""
    root = root or project_dir() / "notebooks"
    paths = {path.relative_to(root).as_posix(): path for path in root.rglob(pattern)}
    return {name: path for name, path in paths.items() if path.is_file() and "/." not in f"/{name}"}


def _every_notebook(root: Path | None = None) -> list[Notebook]:
    files = _files("*.ipynb", root)
    names = sorted(files, key=_reading_order)
    return [Notebook(name.removesuffix(".ipynb"), files[name]) for name in names]


def _reading_order(name: str) -> tuple[int, bool, tuple[str, ...]]:
    path = Path(name)
    folder = path.parent.as_posix()
    rank = _FOLDERS.index(folder) if folder in _FOLDERS else len(_FOLDERS)
    return rank, path.stem == _READ_LAST, path.parts


def _read(path: Path) -> Any:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
    except ValueError as error:
        raise InputError(f"{path}: not a notebook that Jupyter can open: {error}") from None


def _escape_braces(path: Path) -> str:
    """Double the braces in a path, since papermill would fill in any {name} that it holds."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _code_cells(notebook: Any) -> list[Any]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _tags(cell: Any) -> list[str]:
    return list(cell.metadata.get("tags", []))


def _aliases(notebook: Notebook) -> set[str]:
    """Give every name by which `--only` can choose a notebook."""
    folder, _, stem = notebook.name.rpartition("/")
    aliases = {notebook.name, stem}
    if notebook.is_listed:  # a copy has the original's section, and must not answer to it
        section = stem.partition("_")[0]
        aliases |= {section, f"{folder}/{section}", folder}
    return aliases - {""}


def _where_it_stopped(notebook: str, cell_number: int, source: str) -> str:
    first_line = source.strip().partition("\n")[0]
    return f"{notebook} stopped in cell [{cell_number}], which starts `{first_line}`"


def _without_progress(notebook: Any) -> Any:
    """Drop the notes and progress bars, which the terminal has shown already, and any widgets."""
    for cell in _code_cells(notebook):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            output.get("data", {}).pop(_WIDGET, None)  # it dies with its kernel
    return notebook


def forget_widgets(model: Mapping[str, Any], **_: object) -> None:
    """Drop each widget that has a still picture. Jupyter calls this before it saves a file."""
    if model["type"] != "notebook":
        return
    for cell in model["content"]["cells"]:
        for output in cell.get("outputs", ()):
            if "text/html" in output.get("data", {}):
                output["data"].pop(_WIDGET, None)


@contextmanager
def _this_python(modules: Path) -> Iterator[None]:
    """Make the kernel `python3` this interpreter, even if the user has one of that name."""
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    add_modules = f"__import__('sys').path.append({str(modules.absolute())!a})"
    start_sooner = "__import__('treebias.run.startup').run.startup.collect_garbage_less_often()"
    spec = {
        "argv": [
            *launch,
            "--IPKernelApp.log_level=CRITICAL",
            f"--IPKernelApp.exec_lines={add_modules}",
            f"--IPKernelApp.exec_lines={start_sooner}",
        ],
        "display_name": "Python 3",
        "language": "python",
    }
    with tempfile.TemporaryDirectory() as folder:
        write_text(Path(folder, "kernels", "python3", "kernel.json"), json.dumps(spec))
        search = os.pathsep.join(filter(None, [folder, os.environ.get("JUPYTER_PATH")]))
        with environment({"JUPYTER_PATH": search}):
            yield


@contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while, for this process and for those that it starts."""
    before = dict(os.environ)
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
