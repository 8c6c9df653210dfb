"""The `treebias` command. Each command imports what it needs, so that the light ones start fast."""

import io
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from treebias import __version__
from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.fetch import fetch, is_cached, local_copies
from treebias.corpora.releases import RELEASES
from treebias.corpora.treebanks import read_treebank
from treebias.errors import InputError, TreebiasError, unknown_name
from treebias.jobs.messages import note
from treebias.jobs.paths import cache_dir
from treebias.trees import Sentence, Tree, Treebank

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_TREEBANK = "A file, a folder, or a catalogue name such as ptb-sample."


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


@app.command()
def run(
    scale: Annotated[str | None, Option(help="smoke, laptop (the default) or paper.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NOTEBOOK", help="Run this one, such as 4.1. Repeatable.")
    ] = None,
    parameter: Annotated[
        list[str] | None,
        Option(
            "-p",
            "--parameter",
            metavar="NAME VALUE",
            help="A notebook parameter or a setting of the scale. Repeatable.",
        ),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/SCALE.")] = None,
    update: Annotated[
        bool, Option("--update", help="Merge the results into the store; refresh the notebooks.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Run finished jobs again.")] = False,
    workers: Annotated[
        int | None, Option(min=1, help="Jobs at a time. Default: the cores.")
    ] = None,
    jobs: Annotated[
        Path | None, Option("--jobs-dir", metavar="DIR", help="Keep jobs here, not in the cache.")
    ] = None,
) -> None:
    """Execute the notebooks, and write a report with their figures and tables."""
    from treebias.report.runner import execute_run, plan_run

    given: dict[str, str] = {}
    options = [f"{name}={value}" for name, value in (("scale", scale), ("out_dir", out)) if value]
    for pair in [*options, *(parameter or [])]:
        name, has_value, value = pair.partition("=")
        if not has_value:
            raise InputError(f"-p {name} needs a value")
        if given.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {given[name]!r} and as {value!r}")
    settings = {"TREEBIAS_WORKERS": workers, "TREEBIAS_JOBS": jobs}
    plan = plan_run(given, only or [], update)
    print(execute_run(plan, {k: str(v) for k, v in settings.items() if v}, force, update))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    folder: Annotated[str | None, Argument(metavar="[DIR]", help="Work on copies here.")] = None,
) -> None:
    """Open JupyterLab on the notebooks. Further options go to JupyterLab."""
    from treebias.report.notebooks import notebooks_to_open

    options = context.args
    if folder and folder.startswith("-"):
        options.insert(0, folder)
        folder = None
    root = notebooks_to_open(Path(folder) if folder else None)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a container
        options.append("--allow-root")
    start = "--LabApp.default_url=/lab/tree/00_start_here.ipynb"
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", start, *options], cwd=root)
    while server.returncode is None:
        with suppress(KeyboardInterrupt):  # JupyterLab hears it too, and asks before it stops
            server.wait()
    raise typer.Exit(server.returncode)


@app.command()
def data(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Fetch these.")] = None,
    everything: Annotated[bool, Option("--all", help="Fetch every treebank and text.")] = False,
) -> None:
    """List the corpora, after fetching those named."""
    for name in names or []:
        if name not in CATALOGUE | RELEASES:
            raise unknown_name("corpus", name, [*CATALOGUE, *RELEASES])
    corpora = [name for name, corpus in CATALOGUE.items() if everything and corpus.kind != "task"]
    for name in [*corpora, *(names or [])]:
        RELEASES[name].fetch() if name in RELEASES else fetch(CATALOGUE[name].package)
    rows = [("name", "kind", "download", "here", "licence")]
    for name in names or [*CATALOGUE, *RELEASES]:
        if release := RELEASES.get(name):
            size, here = f"~{release.megabytes} MB", "yes" if release.here() else "no"
            rows.append((name, release.kind, size, here, release.licence))
            continue
        corpus, package = CATALOGUE[name], CATALOGUE[name].package
        here = "yes" if is_cached(package) else "unchecked" if any(local_copies(package)) else "no"
        rows.append((name, corpus.kind, f"{package.megabytes:g} MB", here, corpus.licence))
    _print_table(rows)
    note(f"Corpora are kept in {cache_dir() / 'corpora'}")


@app.command()
def read(treebank: Annotated[str, Argument(help=_TREEBANK)]) -> None:
    """Print a JSON line for each sentence: its words, with spans or heads."""
    for tree in _sentences(read_treebank(treebank)):
        line: dict[str, object] = {"words": tree.words}
        if not isinstance(tree, Tree):
            line["heads"] = tree.heads
        else:
            line["spans"] = tree.spans
            if tree.surface != tree.words:
                line["surface"] = tree.surface
        # JSON allows these in a string, but many tools would end the line there.
        text = json.dumps(line, ensure_ascii=False)
        print(text.translate({c: f"\\u{c:04x}" for c in (0x85, 0x2028, 0x2029)}))


@app.command()
def encode(
    encoding: Annotated[
        str, Option(metavar="NAME", help="constituency, arc, depth, nested, random or module:name.")
    ],
    treebank: Annotated[str | None, Argument(help=_TREEBANK)] = None,
    seed: Annotated[int, Option(min=0, help="Fixes the ids.")] = 0,
    lines: Annotated[
        int | None, Option(min=1, help="Stop after so many. A generator then needs no treebank.")
    ] = None,
    length: Annotated[int, Option(min=1, help="Tokens in a generator's line.")] = 512,
) -> None:
    """Print a line of ids for each sentence."""
    from treebias.encoding import draw_ids, find_encoding
    from treebias.jobs.seeds import random_for

    chosen, rng = find_encoding(encoding), random_for(seed, "encode")
    source = None if chosen.source == "generator" else chosen.source
    sentences: Iterable[Any] = range(lines or 0)
    if treebank is not None:
        sentences = islice(_sentences(read_treebank(treebank, source)), lines)
    elif source or not lines:
        raise InputError(f"{chosen.name} needs a TREEBANK{'' if source else ' or --lines'}")
    for tree in sentences:
        shapes = chosen.encode([tree]) if source else chosen.generate(1, length, rng)
        print(*draw_ids(shapes, rng, distinct=chosen.ids == "distinct").tolist())


@app.command()
def audit(
    treebank: Annotated[str, Argument(help=_TREEBANK)],
    parser: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="dist, coo, attnspan, mart, symmetric-mart, random, right, left, "
            "or module:function.",
        ),
    ] = None,
    takes: Annotated[
        str | None,
        Option(
            metavar="KIND", help="Your parser's input: distances, scores, matrix or full-attention."
        ),
    ] = None,
    feature: Annotated[
        str | None,
        Option(
            metavar="NAME", help="l1, l2, cosine, hellinger, jensen-shannon or module:function."
        ),
    ] = None,
    weights: Annotated[
        str | None,
        Option(
            metavar="KIND", help="The feature's input: hidden, prefix-attention or full-attention."
        ),
    ] = None,
    width: Annotated[int, Option(min=1, help="Size of a random hidden state.")] = 64,
    model: Annotated[
        list[str] | None,
        Option(metavar="MODULE:FUNCTION", help="From words to weights. Twice: for L, then L′."),
    ] = None,
    extractor: Annotated[
        list[str] | None,
        Option(metavar="MODULE:FUNCTION", help="From words to a tree. Twice: for L, then L′."),
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write the sentences of L and L′ for another tool.")
    ] = None,
    predicted: Annotated[
        tuple[Path, Path] | None, Option(metavar="A B", help="Score its trees for L and for L′.")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Draws of random scores.")] = 10,
    mirrored: Annotated[
        bool, Option("--mirrored", help="Give L′ the mirror image of L's draws, not its own.")
    ] = False,
    protocol: Annotated[str, Option(help="evalb or standard.")] = "evalb",
    level: Annotated[str, Option(help="F1 of the corpus, or its mean by sentence.")] = "corpus",
    keep_punctuation: Annotated[bool, Option("--keep-punctuation")] = False,
    punctuation: Annotated[
        str | None, Option(metavar="TAGS", help="Remove these tags, given with spaces between.")
    ] = None,
    split: Annotated[str | None, Option(help="train, validation or test. Default: all.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Save a PNG, SVG or PDF.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure the branching gap of a parser, a feature, a model or a whole extractor."""
    from treebias.report import audit as auditing

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{plot}: the plot's name must end in .png, .svg or .pdf")
    subject: dict[str, Any] = {"parser": parser, "feature": feature, "model": model or None}
    subject |= {"extractor": extractor or None, "predicted": predicted}
    choice: dict[str, Any] = {
        "split": split,
        "keep_punctuation": keep_punctuation,
        "punctuation": punctuation,
    }
    has_subject = any(value is not None for value in subject.values())
    if export:
        for path in auditing.export_sentences(treebank, export, **choice):
            (note if has_subject else print)(str(path))
        if not has_subject:
            return
    if not has_subject:
        raise InputError("give --parser, --feature, --model, --extractor, --predicted or --export")
    how: dict[str, Any] = {
        "seeds": seeds,
        "mirrored": mirrored,
        "protocol": protocol,
        "level": level,
    }
    with redirect_stdout(sys.stderr):  # a user's function may print
        found = auditing.audit(
            treebank, takes=takes, weights=weights, width=width, **subject, **choice, **how
        )
    print(json.dumps(found.as_dict()) if as_json else found)
    if plot:
        plot.parent.mkdir(parents=True, exist_ok=True)
        found.plot().savefig(plot, dpi=150)


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A causal model's Hugging Face name or folder.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", help="BabyLM's evaluation_data. Without it: BLiMP.")
    ] = None,
    task: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A task's folder name. Repeatable. Default: all but GLUE."),
    ] = None,
    protocol: Annotated[str, Option(help="may, final or corrected.")] = "corrected",
    sample: Annotated[int | None, Option(min=1, help="Most items to take from a file.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For GLUE. Default: the task's.")] = None,
    rate: Annotated[float, Option(help="GLUE's peak learning rate.")] = 3e-5,
    seed: Annotated[int, Option(min=0, help="For GLUE.")] = 42,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a causal language model on the BabyLM 2025 tasks."""
    from treebias.experiments import suite

    scores = suite.evaluate(
        model,
        data,
        task or [],
        protocol=protocol,
        sample=sample,
        epochs=epochs,
        rate=rate,
        seed=seed,
    )
    if as_json:
        print(json.dumps({name: asdict(score) for name, score in scores.items()}))
        return

    def shown(value: float | None) -> str:
        return "" if value is None else f"{value:z.2f}"

    rows: list[Sequence[str]] = [
        ("task", protocol, "measure", "chance", "shortest", "items", "ties")
    ]
    for name, own in scores.items():
        counts = (str(count) if own.items else "" for count in (own.items, own.ties))
        rows.append(
            (name, shown(own.score), own.measure, shown(own.chance), shown(own.shortest), *counts)
        )
        if name in ("reading", "glue_filtered"):
            rows += [(f"  {group}", shown(value), *[""] * 5) for group, value in own.groups.items()]
    _print_table(rows)
    for name, own in scores.items():
        if own.note:
            print(f"{name}: {own.note}")


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _sentences(treebank: Treebank) -> Iterator[Sentence]:
    yield from treebank
    if treebank.empty_trees:
        note(f"Trees skipped because they hold no word: {treebank.empty_trees}")
    if treebank.discontinuous_phrases:
        note(f"Phrases left out as discontinuous: {treebank.discontinuous_phrases}")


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
