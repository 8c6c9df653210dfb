"""This is the `treebias` command. Each subcommand imports its heavy modules only when it runs."""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from treebias import __version__
from treebias.cli import audit, cache, corpora, evaluate, notebooks
from treebias.core.errors import InputError, TreebiasError
from treebias.engine.jobs.messages import note
from treebias.run.startup import collect_garbage_less_often

# A command says this first, since even its imports may take seconds.
OPENING_LINES = {
    "run": "Checking the parameters, and finding the jobs of the run.",
    "store": "Finding the results that the store lacks.",
    "lab": "Starting JupyterLab.",
    "data": "Checking which corpora are here.",
    "parse": "Preparing the text and Stanza's models for parsing.",
    "read": "Reading the treebank.",
    "encode": "Encoding the sentences.",
    "audit": "Reading the treebank, and scoring trees against it.",
    "evaluate": "Reading the tasks, and checking each model.",
    "cache": "Looking through the cache.",
}
_FILTERS = ("read", "encode")  # their output starts at once, so a script's log is spared the line

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        from treebias.engine.jobs.commit import commit_of
        from treebias.engine.jobs.paths import project_dir

        commit = commit_of(project_dir())
        print(f"treebias {__version__} (commit {commit})" if commit else f"treebias {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Rerun two papers on syntax and language models, audit an extractor, or score a model."""


class _AnnouncedCommand(TyperCommand):
    """This command says on standard error what it is doing, before it starts."""

    def invoke(self, ctx: Any) -> Any:
        if self.name in OPENING_LINES and (self.name not in _FILTERS or sys.stderr.isatty()):
            note(OPENING_LINES[self.name])
        return super().invoke(ctx)


class _Command(_AnnouncedCommand):
    """This command refuses an option that is given twice. Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            # Repeating a flag is harmless, unless it has an opposite, as --filter has --no-filter.
            is_plain_flag = getattr(option, "is_flag", False) and not option.secondary_opts
            if given.count(option) > 1 and not (option.multiple or is_plain_flag):
                raise InputError(
                    f"{option.opts[0]} is given twice, but it takes one value. Leave one out."
                )
        return super().parse_args(ctx, args)


_PASS_ON_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}

app.command(cls=_Command)(notebooks.run)
app.command(cls=_Command)(notebooks.store)
app.command(cls=_AnnouncedCommand, context_settings=_PASS_ON_OPTIONS)(notebooks.lab)
app.command(cls=_Command)(corpora.data)
app.command(cls=_Command)(cache.cache)
app.command(cls=_Command)(corpora.parse)
app.command(cls=_Command)(corpora.read)
app.command(cls=_Command)(corpora.encode)
app.command(cls=_Command)(audit.audit)
app.command(cls=_Command)(evaluate.evaluate)


def _join_parameters(arguments: list[str]) -> list[str]:
    """Turn each `-p NAME VALUE` into `-p NAME=VALUE`, since Typer cannot repeat a pair."""
    if not arguments or arguments[0] not in ("run", "store"):
        return arguments
    joined = []
    rest = iter(arguments)
    for argument in rest:
        joined.append(argument)
        if argument in ("-p", "--parameter"):
            pair = next(rest, "")
            if "=" not in pair and (value := next(rest, None)) is not None:
                pair += f"={value}"
            joined.append(pair)
    return joined


def _restart_in_utf8_mode() -> None:
    """Restart Python in UTF-8 mode if need be, or tokenizers and numba cannot open some paths."""
    arguments = sys.argv[1:]
    is_called_by_a_program = sys.orig_argv[-len(arguments) :] != arguments
    if sys.getfilesystemencoding() == "utf-8" or is_called_by_a_program:
        return
    try:
        os.fsencode(" ".join(arguments)).decode()
    except UnicodeDecodeError:  # the arguments really are in the locale's encoding
        return
    command = [sys.executable, "-X", "utf8", "-P", "-m", "treebias", *arguments]
    os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})


def main() -> None:
    """Run the command. It exits with status 2 on bad input, and with 1 on any other failure."""
    _restart_in_utf8_mode()
    collect_garbage_less_often()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(_join_parameters(sys.argv[1:]), prog_name="treebias")
    except TreebiasError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if error.bad_input else 1)
    except OSError as error:
        print(f"{error.filename or 'treebias'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(2 if error.filename else 1)
