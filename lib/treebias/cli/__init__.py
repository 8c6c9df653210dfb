"""The `treebias` command. Each command imports what it needs, so that the light ones start fast."""

import io
import os
import sys
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from treebias import __version__
from treebias.cli import audit, corpora, evaluate, notebooks
from treebias.core.errors import InputError, TreebiasError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        print(f"treebias {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Rerun two papers on syntax and language models, audit an extractor, or score a model."""


class _Command(TyperCommand):
    """Refuses an option that is given twice, of which Typer would keep the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in (own for own in given if given.count(own) > 1 and not own.multiple):
            if not getattr(option, "is_flag", False) or option.secondary_opts:
                raise InputError(f"{option.opts[0]} is given twice, and takes one value")
        return super().parse_args(ctx, args)


app.command(cls=_Command)(notebooks.run)
app.command(cls=_Command)(notebooks.store)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    notebooks.lab
)
for _command in (
    corpora.data,
    corpora.parse,
    corpora.read,
    corpora.encode,
    audit.audit,
    evaluate.evaluate,
):
    app.command(cls=_Command)(_command)


def _joined(arguments: list[str]) -> list[str]:
    """Typer has no repeatable option with two values, so `-p NAME VALUE` becomes one value."""
    joined, rest = [], iter(arguments)
    for argument in rest:
        joined.append(argument)
        if arguments[0] in ("run", "store") and argument in ("-p", "--parameter"):
            name = next(rest, "")
            joined.append("=".join([name, *islice(rest, 0 if "=" in name else 1)]))
    return joined


def _restart_in_utf8_mode() -> None:
    """In another locale, Python spells paths in a way that tokenizers and numba cannot open."""
    arguments = sys.argv[1:]
    if sys.getfilesystemencoding() == "utf-8" or sys.orig_argv[-len(arguments) :] != arguments:
        return  # the latter if another program calls `main`
    with suppress(UnicodeDecodeError):  # then the arguments really are in the locale's encoding
        os.fsencode(" ".join(arguments)).decode()
        command = [sys.executable, "-X", "utf8", "-P", "-m", "treebias", *arguments]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})


def main() -> None:
    _restart_in_utf8_mode()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(_joined(sys.argv[1:]), prog_name="treebias")
    except TreebiasError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if error.bad_input else 1)
    except OSError as error:
        print(f"{error.filename or 'treebias'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(2 if error.filename else 1)
