"""`treebias audit` measures a branching gap."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from treebias.cli.options import TREEBANK
from treebias.cli.outputs import refuse_collisions
from treebias.core.errors import InputError
from treebias.engine.jobs.files import replacing, write_text
from treebias.engine.jobs.messages import note

if TYPE_CHECKING:
    from treebias.branching.audit.several import Audits

_SUFFIXES = {"--plot": (".png", ".svg", ".pdf"), "--table": (".csv", ".tex"), "--scores": (".csv",)}


def audit(
    treebanks: Annotated[list[str], Argument(metavar="TREEBANK...", help=TREEBANK)],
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
            help="A Hugging Face name, a folder or module:function. Twice: for L, then L′.",
        ),
    ] = None,
    layer: Annotated[
        int | None, Option(help="Of a named model. Default: the best on other sentences.")
    ] = None,
    head: Annotated[
        str | None, Option(help="From 1, or all for their mean. Default: likewise.")
    ] = None,
    pooling: Annotated[str, Option(help="Of a word's pieces: mean, first or last.")] = "mean",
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
        Path | None, Option(metavar="FILE", help="Save the gaps as CSV or LaTeX.")
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="FILE", help="Save each sentence's F1 as CSV.")
    ] = None,
    by_length: Annotated[bool, Option("--by-length", help="Print the gap by length too.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure the branching gap of a parser, a feature, a model or a whole extractor."""
    from treebias.branching.audit import export_sentences
    from treebias.branching.audit.labels import refuse_urls
    from treebias.branching.audit.several import audit_all

    refuse_urls([treebanks, predicted, export, plot, table, scores])
    files = {"--plot": plot, "--table": table, "--scores": scores}
    _check_suffixes(files)
    is_single = len(treebanks) == 1 and len(parser or []) <= 1
    if show and not (plot and model and is_single):
        raise InputError(
            "--show plots one sentence as a model reads it, so it needs --plot, --model, "
            "one treebank and at most one parser"
        )
    if len(treebanks) > 1 and (export or predicted):
        raise InputError("--export and --predicted take one treebank, so run them once for each")
    if as_json and by_length:
        raise InputError("--by-length prints a table, so it does not go with --json")
    _check_outputs(files, export, treebanks, predicted or ())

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
    audits = audit_all(
        treebanks,
        methods,
        feature=feature,
        model=model or None,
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
            _print_table("By length", result.by_length().round(2))
    if table or scores:
        _save_tables(audits, table, scores)
    if plot:
        file_format = plot.suffix[1:].lower()
        figure = first.plot_sentence(show) if show else result.plot(column=file_format == "pdf")
        with replacing(plot) as temporary:
            figure.savefig(temporary, format=file_format, dpi=150)


def _as_rows(audits: "Audits") -> list[dict[str, Any]]:
    return [
        {"treebank": treebank, "method": method} | result.as_dict()
        for (treebank, method), result in audits.audits.items()
    ]


def _print_paired_tests(audits: "Audits") -> None:
    tests = audits.differences()
    if len(tests):
        _print_table("Paired tests", tests.round(2).assign(p=tests.p.round(3)))


def _print_table(title: str, table: Any) -> None:
    from treebias.show.tables import as_plain

    print(f"\n{title}:\n{as_plain(table)}")


def _save_tables(audits: "Audits", gaps_file: Path | None, scores_file: Path | None) -> None:
    from treebias.engine.study.csv_files import as_csv
    from treebias.show.tables import as_latex

    if gaps_file:
        is_csv = gaps_file.suffix.lower() == ".csv"
        write_text(gaps_file, as_csv(audits.table()) if is_csv else as_latex(audits.for_reading()))
    if scores_file:
        write_text(scores_file, as_csv(audits.by_sentence().round(4)))


def _check_suffixes(files: dict[str, Path | None]) -> None:
    for option, path in files.items():
        if path and path.suffix.lower() not in _SUFFIXES[option]:
            raise InputError(
                f"{path}: {option} takes its format from the file's name, "
                f"which must end in {' or '.join(_SUFFIXES[option])}"
            )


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
