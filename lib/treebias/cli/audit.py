"""`treebias audit` measures a branching gap."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from treebias.cli.options import TREEBANK
from treebias.cli.outputs import refuse_collisions, refuse_unwritable
from treebias.core.errors import InputError
from treebias.engine.jobs.files import replacing, write_text
from treebias.engine.jobs.messages import note

if TYPE_CHECKING:
    from treebias.branching.audit.tables import Audits


def audit(
    treebanks: Annotated[
        list[str],
        Argument(
            metavar="TREEBANK...", help=f"{TREEBANK} Write NAME=TREEBANK to name it in tables."
        ),
    ],
    parser: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="dist, coo, attnspan, mart, symmetric-mart, random, right, left, "
            "or module:function. Repeat it to compare.",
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
            metavar="KIND",
            help="The feature's input: hidden, impact, or [prefix-|full-]attention.",
        ),
    ] = None,
    width: Annotated[int, Option(min=1, help="Size of a random hidden state.")] = 64,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A Hugging Face name, a folder or module:function. Repeat it to compare models, "
            "or to give a model's twin. Write NAME=MODEL to name it in tables.",
        ),
    ] = None,
    layer: Annotated[
        int | None, Option(help="Of a named model. Default: the best on other sentences.")
    ] = None,
    head: Annotated[
        str | None, Option(help="From 1, or all for their mean. Default: likewise.")
    ] = None,
    pooling: Annotated[
        str, Option(help="How to pool a word's subword tokens: mean, first or last.")
    ] = "mean",
    sentences: Annotated[
        int | None,
        Option(min=1, help="How many a named model is scored on. Default: ten minutes' worth."),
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
    split: Annotated[
        str | None,
        Option(help="train, validation, test or all. Default: test for a model or extractor."),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Save a PNG, SVG or PDF.")] = None,
    show: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Plot the map and trees of that sentence instead."),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Save the results as CSV or LaTeX.")
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="FILE", help="Save each sentence's F1 as CSV.")
    ] = None,
    by_length: Annotated[
        bool, Option("--by-length", help="Print the results by length too.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score the trees of a model, parser, feature or extractor, and measure its branching bias."""
    from treebias.branching.audit import export_sentences
    from treebias.branching.audit.labels import refuse_urls
    from treebias.branching.audit.several import audit_all

    refuse_urls([treebanks, predicted, export, plot, table, scores])
    files = {"--plot": plot, "--table": table, "--scores": scores}
    for option, path in files.items():
        if path:
            refuse_unwritable(option, path)
    treebank_names, treebanks = _names_and_sources(treebanks)
    model_names, models = _names_and_sources(model or [])
    refuse_urls([treebanks, models])
    if len(treebanks) > 1 and (export or predicted):
        raise InputError("--export and --predicted take one treebank, so run them once for each")
    if as_json and by_length:
        raise InputError("--by-length prints a table, so it does not go with --json")
    _check_outputs(files, export, treebanks, predicted or ())
    is_pair = len(models) == 2 and not any(model_names) and _is_pair(models, treebanks[0])
    has_one_model = len(models) <= 1 or is_pair
    is_single = len(treebanks) == 1 and len(parser or []) <= 1 and has_one_model
    if show and not (plot and model and is_single):
        raise InputError(
            "--show plots one sentence as a model reads it, so it needs --plot, one model, "
            "one treebank and at most one parser"
        )

    selection: dict[str, Any] = {
        "split": split,
        "punctuation": punctuation,
        "keep_punctuation": keep_punctuation,
    }
    has_subject = bool(parser or feature is not None or model or extractor or predicted)
    if export:
        exported = export_sentences(treebanks[0], export, **selection)
        if not has_subject:
            print(*exported, sep="\n")
            return
        for path in exported:  # standard output is kept for the audit
            note(str(path))
    if not has_subject:
        raise InputError(
            "there is nothing to audit: "
            "give --parser, --feature, --model, --extractor, --predicted or --export"
        )

    methods: Any = parser or [None]
    given_models: dict[str, Any] = {"model": models or None}
    if any(model_names) or not has_one_model:
        given_models = {"models": _by_name(model_names, models)}
    audits = audit_all(
        _by_name(treebank_names, treebanks),
        methods,
        **given_models,
        feature=feature,
        extractor=extractor or None,
        predicted=predicted,
        takes=takes,
        weights=weights,
        width=width,
        mirrored=mirrored,
        layer=layer,
        head=head,
        pooling=pooling,
        sentences=sentences,
        seeds=seeds,
        protocol=protocol,
        level=level,
        **selection,
    )
    first = next(iter(audits.audits.values()))
    result = first if is_single else audits

    if as_json:
        print(json.dumps(first.as_dict() if is_single else _as_rows(audits)))
    else:
        print(result)
        if not is_single:
            _print_paired_tests(audits)
        if by_length:
            _print_table("By length", result.by_length().round(2).dropna(axis="columns", how="all"))
    if table:
        audits.save(table)
    if scores:
        from treebias.engine.study.csv_files import as_csv

        write_text(scores, as_csv(audits.by_sentence().round(4)))
    if plot:
        file_format = plot.suffix[1:].lower()
        figure = first.plot_sentence(show) if show else result.plot(column=file_format == "pdf")
        with replacing(plot) as temporary:
            figure.savefig(temporary, format=file_format, dpi=150)


def _names_and_sources(given: list[str]) -> tuple[list[str], list[str]]:
    """Split each `NAME=SOURCE`. Any other argument, such as the folder `lr=0.1`, has no name."""
    names, sources = [], []
    for argument in given:
        name, _, source = argument.partition("=")
        if not source or "/" in name or Path(argument).expanduser().exists():
            name, source = "", argument
        names.append(name)
        sources.append(os.path.expanduser(source))  # noqa: PTH111
    return names, sources


def _by_name(names: list[str], sources: list[str]) -> list[str] | dict[str, str]:
    """Give the sources as `audit_all` takes them: by name if any has one, or else as a list."""
    if not any(names):
        return sources
    from treebias.data.corpora.splits import SPLIT_NAMES

    if taken := SPLIT_NAMES.keys() & names:
        raise InputError(f"{min(taken)} is the name of a treebank's part. Choose another name.")
    by_name = {name or source: source for name, source in zip(names, sources, strict=True)}
    if len(by_name) < len(sources):
        raise InputError("two treebanks or models have the same name. Give each a different one.")
    return by_name


def _is_pair(models: list[str], treebank: str) -> bool:
    """Tell whether two models are one for L and one for L′. Two functions always are."""
    from treebias.branching.audit import is_name_or_folder

    if not all(map(is_name_or_folder, models)):
        return True
    from treebias.branching.audit.twins import are_twins

    return are_twins(models, treebank)


def _as_rows(audits: "Audits") -> list[dict[str, Any]]:
    names = audits.table().filter(["treebank", "method", "model"]).to_dict("records")
    return [
        result.as_dict() | row_names
        for row_names, result in zip(names, audits.audits.values(), strict=True)
    ]


def _print_paired_tests(audits: "Audits") -> None:
    tests = audits.differences()
    if len(tests):
        _print_table("Paired tests", tests.round(2).assign(p=tests.p.round(3)))


def _print_table(title: str, table: Any) -> None:
    from treebias.show.tables import as_plain

    print(f"\n{title}:\n{as_plain(table)}")


def _check_outputs(
    files: dict[str, Path | None],
    export: Path | None,
    treebanks: list[str],
    predicted: Sequence[Path],
) -> None:
    """Refuse to write over a file that this audit reads, or to write one file twice."""
    from treebias.branching.audit.predictions import EXPORTED
    from treebias.data.corpora.treebanks import read_treebank

    outputs = [(option, path) for option, path in files.items() if path]
    if export:
        outputs += [("--export", export / name) for name in EXPORTED]
    inputs: dict[Path, str] = {}
    if any(path.exists() for _, path in outputs):  # a new file can be no input
        for treebank in treebanks:
            inputs |= dict.fromkeys(read_treebank(treebank).files, "a file of the treebank")
        for trees in predicted:
            inputs |= dict.fromkeys(read_treebank(trees).files, "a file of predicted trees")
    refuse_collisions(outputs, inputs)
