"""The command that measures a branching gap."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from treebias.cli.options import TREEBANK
from treebias.cli.outputs import refuse_collisions
from treebias.core.errors import InputError
from treebias.engine.jobs.files import replacing, write_text
from treebias.engine.jobs.messages import note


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
    for file, kinds in (
        (plot, (".png", ".svg", ".pdf")),
        (table, (".csv", ".tex")),
        (scores, (".csv",)),
    ):
        if file and file.suffix.lower() not in kinds:
            raise InputError(f"{file}: this file's name must end in {' or '.join(kinds)}")
    is_one = len(treebanks) == 1 and len(parser or ()) < 2
    if show and not (plot and is_one and model):
        raise InputError("--show takes --plot, --model, one treebank and one parser")
    if treebanks[1:] and (export or predicted):
        raise InputError("--export and --predicted take one treebank")
    if as_json and by_length:
        raise InputError("--by-length prints a table, so it does not go with --json")
    files = {"--plot": plot, "--table": table, "--scores": scores}
    _check_outputs(files, export, treebanks, predicted or ())
    subject: dict[str, Any] = {"feature": feature, "model": model or None}
    subject |= {"extractor": extractor or None, "predicted": predicted}
    choice: dict[str, Any] = {"split": split, "punctuation": punctuation}
    choice["keep_punctuation"] = keep_punctuation
    has_subject = parser or any(value is not None for value in subject.values())
    if export:
        for path in export_sentences(treebanks[0], export, **choice):
            (note if has_subject else print)(str(path))
        if not has_subject:
            return
    if not has_subject:
        raise InputError("give --parser, --feature, --model, --extractor, --predicted or --export")
    subject |= {"takes": takes, "weights": weights, "width": width, "mirrored": mirrored}
    subject |= {"layer": layer, "head": head, "pooling": pooling, "sentences": sentences}
    methods: Any = parser or [None]
    every = audit_all(
        treebanks, methods, **subject, **choice, seeds=seeds, protocol=protocol, level=level
    )

    first = next(iter(every.audits.values()))
    found = first if is_one else every
    if as_json:
        rows = [
            {"treebank": t, "method": m} | own.as_dict() for (t, m), own in every.audits.items()
        ]
        print(json.dumps(first.as_dict() if is_one else rows))
    else:
        print(found)
    if by_length or table or scores or not is_one:
        from treebias.engine.study.csv_files import as_csv
        from treebias.show.tables import as_latex, as_plain

        if not as_json and len(tests := every.differences()):
            print(f"\nPaired tests:\n{as_plain(tests.round(2).assign(p=tests.p.round(3)))}")
        if by_length:
            print(f"\nBy length:\n{as_plain(found.by_length().round(2))}")
        if table:
            is_csv = table.suffix.lower() == ".csv"
            write_text(table, as_csv(every.table()) if is_csv else as_latex(every.for_reading()))
        if scores:
            write_text(scores, as_csv(every.by_sentence().round(4)))
    if plot:
        figure = (
            first.plot_sentence(show) if show else found.plot(column=plot.suffix.lower() == ".pdf")
        )
        with replacing(plot) as temporary:
            figure.savefig(temporary, format=plot.suffix[1:].lower(), dpi=150)


def _check_outputs(
    files: dict[str, Path | None],
    export: Path | None,
    treebanks: list[str],
    predicted: Sequence[Path],
) -> None:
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
