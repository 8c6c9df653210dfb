"""The project's notebooks: finding them, executing one with papermill, and rendering it."""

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
from typing import Any

import nbformat

from treebias.core.errors import InputError, TreebiasError, reason, unknown_name
from treebias.engine.jobs.files import naming, replacing, write_text
from treebias.engine.jobs.paths import is_checkout, project_dir
from treebias.engine.study.outcome import NotReproduced
from treebias.engine.study.study import Study
from treebias.notebook.lesson import NAME_SETTING

_BAD_INPUT = ("InputError", "FormatError", "HeadError")
_FOLDERS = (".", "pretraining", "branching", "beyond")  # in reading order
_LAST = "bring_your_own"  # of its folder, whose notebooks have no numbers
_BEYOND_THE_PAPERS = ("pretraining/5_", "beyond/")
_CLASSROOM = "classroom/"
_COPIES = "treebias-notebooks"
_WIDGET = "application/vnd.jupyter.widget-view+json"


class NotebookError(TreebiasError):
    """A cell that failed. `bad_input` tells whether the user's input was the cause."""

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
        """Whether it gives its own name to a Lesson, or has no Lesson but has parameters.

        A copy gives the original's name, and a scratch notebook has neither.
        """
        if not self.has_lesson:
            return bool(re.search(r'"tags": *\[[^]]*"parameters"', self._text))
        return f'\\"{self.name}\\"' in self._text or f"'{self.name}'" in self._text

    @property
    def lesson_name(self) -> str:
        """A copy's files must not start with the original's section."""
        folder, slash, stem = self.name.rpartition("/")
        is_named = self.has_lesson and self.is_listed and not self.is_apart
        return self.name if is_named else f"{folder}{slash}own_{stem}"

    @property
    def page(self) -> str:
        """Its name in the book, which has an index and a search page of its own."""
        return self.name + "_" * (self.name in ("index", "search", "genindex"))

    @cached_property
    def title(self) -> str:
        first = "".join(cell.source for cell in _read(self.path).cells[:1]).partition("\n")[0]
        return first.lstrip("# ") if first.startswith("#") else self.name

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The assignments in the cell tagged `parameters`, which holds only literals."""
        sources = [c.source for c in _read(self.path).cells if "parameters" in _tags(c)]
        found, line = {}, ""
        try:
            statements: list[Any] = ast.parse(source := "\n".join(sources)).body
            for own in statements:
                line = ast.get_source_segment(source, own) or ""
                found[(getattr(own, "target", None) or own.targets[0]).id] = ast.literal_eval(
                    own.value
                )
        except (SyntaxError, ValueError, AttributeError) as error:
            line = (getattr(error, "text", None) or line).strip()
            raise InputError(
                f"{self.path}: its parameters must be `name = literal` lines, not `{line}`"
            ) from None
        return found

    def studies(self, parameters: Mapping[str, Any]) -> list[Study]:
        """Those that it asks its lesson for, in the cells tagged `experiment`. None has run yet."""
        names = self.defaults | dict(parameters) | {"__name__": "__main__"}
        cells = [cell for cell in _read(self.path).cells if cell.cell_type == "code"]
        # As in its kernel, the user's modules come after Python's own.
        sys.path += [own for own in (str(Path.cwd()), str(self.path.parent)) if own not in sys.path]
        for count, cell in enumerate(cells, 1):
            if "experiment" in _tags(cell):
                try:
                    with redirect_stdout(sys.stderr):
                        exec(re.sub(r"(?m)^[%!].*", "", cell.source), names)  # magics need a kernel
                except TreebiasError:
                    raise
                except Exception as error:
                    where = _cell_name(self.name, count, cell.source)
                    raise NotebookError(f"{reason(error)}\n{where}") from None
        return list(getattr(names.get("lesson"), "studies", []))

    def execute(self, to: Path, parameters: Mapping[str, Any]) -> None:
        """Its notes and bars go to our standard error."""
        import papermill

        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        to.parent.mkdir(parents=True, exist_ok=True)
        try:
            with (
                _this_python(self.path.parent),
                environment({NAME_SETTING: self.lesson_name}),
                naming(to),
            ):
                papermill.execute_notebook(
                    _literal(self.path),
                    _literal(to),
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
            where = _cell_name(self.name, error.exec_count, error.source)
            bad_input = error.ename in _BAD_INPUT
            cause = error.evalue if bad_input else f"{error.ename}: {error.evalue}"
            raise NotebookError(f"{cause}\n{where}", bad_input) from None
        except RuntimeError as error:  # the kernel died
            cells = [c for c in _read(to).cells if c.cell_type == "code"]
            started = [c.source for c in cells if c.metadata.papermill.start_time]
            where = _cell_name(self.name, len(started), started[-1] if started else "")
            raise NotebookError(f"{error}\n{where}") from None
        # papermill ends a notebook quietly on an interrupt.
        if any(c.metadata.papermill.status != "completed" for c in _read(to).cells):
            raise KeyboardInterrupt


def find_notebooks(only: Sequence[str] = (), root: Path | None = None) -> list[Notebook]:
    """The listed ones but the classroom's, in reading order; or those named by path or section."""
    notebooks = [n for n in _every_notebook(root) if not n.name.startswith(_CLASSROOM)]
    # A path to a file is that very file, though one of ours may have its name.
    files = [Path(n) for n in only if n.endswith(".ipynb") and Path(n).is_file()]
    wanted = {
        n.replace("\\", "/").removeprefix("notebooks/").removesuffix(".ipynb").rstrip("/")
        for n in only
        if Path(n) not in files
    }
    found = [own for own in notebooks if (wanted & _aliases(own) if only else own.is_listed)]
    for name in sorted(wanted):
        if not any(name in _aliases(notebook) for notebook in notebooks):
            raise unknown_name("notebook", name, [notebook.path.stem for notebook in notebooks])
    for path in files:
        inside = (own for own in notebooks if own.path.samefile(path))
        if (own := next(inside, Notebook(path.stem, path.absolute(), True))) not in found:
            if any(other.name == own.name for other in found):
                raise InputError(f"{path}: another notebook of this run has that name")
            found.append(own)
    return found


def left_out(root: Path | None) -> list[Notebook]:
    """Those that look as if they were meant to run, and are not listed."""
    every = (
        own
        for own in _every_notebook(root)
        if "/" not in own.name or own.name.startswith(_FOLDERS[1:])
    )
    return [own for own in every if own.has_lesson and not own.is_listed]


def readers_copies() -> Path | None:
    """The folder that `treebias lab` has filled, if a command is given in it or just above it."""
    folders = (Path.cwd(), Path.cwd() / _COPIES)
    return next((own for own in folders if (own / "00_start_here.ipynb").is_file()), None)


def classroom_notebooks() -> list[Notebook]:
    """Those that are committed with outputs: not the students' copies, which have a solution."""
    found = [n for n in _every_notebook() if n.name.startswith(_CLASSROOM)]
    return [n for n in found if not (n.path.parent / "solutions" / n.path.name).exists()]


def notebooks_to_open(folder: Path | None) -> Path:
    """A clone's own notebooks; or else copies in `folder`, where the reader's edits are kept."""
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
    for count, cell in enumerate((c for c in result.cells if c.cell_type == "code"), 1):
        cell.execution_count = count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    for cell in result.cells:
        cell.metadata = {"tags": _tags(cell)} if _tags(cell) else {}
    write_text(notebook.path, nbformat.writes(result) + "\n")


def _files(pattern: str, root: Path | None = None) -> dict[str, Path]:
    """By their paths below notebooks/, without hidden ones such as Jupyter's checkpoints."""
    root = root or project_dir() / "notebooks"
    paths = {p.relative_to(root).as_posix(): p for p in root.rglob(pattern) if p.is_file()}
    return {name: path for name, path in paths.items() if "/." not in f"/{name}"}


def _every_notebook(root: Path | None = None) -> list[Notebook]:
    files = sorted(_files("*.ipynb", root).items(), key=lambda file: _place(Path(file[0])))
    return [Notebook(name.removesuffix(".ipynb"), path) for name, path in files]


def _place(path: Path) -> tuple[int, bool, tuple[str, ...]]:
    folder = path.parent.as_posix()
    rank = _FOLDERS.index(folder) if folder in _FOLDERS else len(_FOLDERS)
    return rank, path.stem == _LAST, path.parts


def _read(path: Path) -> Any:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
    except ValueError as error:
        raise InputError(f"{path}: not a notebook: {error}") from None


def _literal(path: Path) -> str:
    """papermill fills in any {name} in a path."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _tags(cell: Any) -> list[str]:
    return list(cell.metadata.get("tags", []))


def _aliases(notebook: Notebook) -> set[str]:
    folder, _, stem = notebook.name.rpartition("/")
    section = stem.partition("_")[0]
    shared = {section, f"{folder}/{section}", folder} if notebook.is_listed else set()
    return {notebook.name, stem, *shared} - {""}


def _cell_name(notebook: str, count: int, source: str) -> str:
    first = source.strip().partition("\n")[0]
    return f"{notebook} stopped in cell [{count}], which starts `{first}`"


def _without_progress(notebook: Any) -> Any:
    """Standard error holds notes and bars, which the terminal has shown already."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.get("data", {}).pop(_WIDGET, None)  # it dies with its kernel
    return notebook


def forget_widgets(model: Mapping[str, Any], **_: object) -> None:
    """For Jupyter to call before it saves, so that a widget reopens as its still picture."""
    for cell in model["content"]["cells"] if model["type"] == "notebook" else ():
        for output in cell.get("outputs", ()):
            if "text/html" in output.get("data", {}):
                output["data"].pop(_WIDGET, None)


@contextmanager
def _this_python(modules: Path) -> Iterator[None]:
    """Make the kernel `python3` this interpreter, even if the user has one of that name."""
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    finding = f"__import__('sys').path.append({str(modules.absolute())!a})"
    spec = {
        "argv": [
            *launch,
            "--IPKernelApp.log_level=CRITICAL",
            f"--IPKernelApp.exec_lines={finding}",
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
    """For this process, and the kernels and workers that it starts."""
    before = dict(os.environ)
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
