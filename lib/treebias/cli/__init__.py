"""The `treebias` command. Each command imports what it needs, so that the light ones start fast."""

import io
import sys
from itertools import islice
from typing import Annotated

import typer
from typer import Option

from treebias import __version__
from treebias.cli import audit, corpora, evaluate, notebooks
from treebias.corpora.catalogue import CATALOGUE as CATALOGUE
from treebias.corpora.fetch import fetch as fetch
from treebias.corpora.fetch import is_cached as is_cached
from treebias.corpora.fetch import local_copies as local_copies
from treebias.corpora.releases import RELEASES as RELEASES
from treebias.corpora.treebanks import read_treebank as read_treebank
from treebias.errors import InputError as InputError
from treebias.errors import TreebiasError
from treebias.errors import unknown_name as unknown_name
from treebias.jobs.messages import note as note
from treebias.jobs.paths import cache_dir as cache_dir
from treebias.trees import Sentence as Sentence
from treebias.trees import Tree as Tree
from treebias.trees import Treebank as Treebank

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


app.command()(notebooks.run)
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
    app.command()(_command)


def _joined(arguments: list[str]) -> list[str]:
    """Typer has no repeatable option with two values, so `-p NAME VALUE` becomes one value."""
    joined, rest = [], iter(arguments)
    for argument in rest:
        joined.append(argument)
        if arguments[0] == "run" and argument in ("-p", "--parameter"):
            name = next(rest, "")
            joined.append("=".join([name, *islice(rest, 0 if "=" in name else 1)]))
    return joined


def main() -> None:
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
