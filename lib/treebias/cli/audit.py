"""The command that measures a branching gap."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from treebias.cli.options import TREEBANK
from treebias.errors import InputError
from treebias.jobs.files import replacing
from treebias.jobs.messages import note


def audit(
    treebank: Annotated[str, Argument(help=TREEBANK)],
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
    split: Annotated[
        str | None,
        Option(help="train, validation, test or all. Default: test for a model or extractor."),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Save a PNG, SVG or PDF.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure the branching gap of a parser, a feature, a model or a whole extractor."""
    from treebias.branching import audit as auditing

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{plot}: the plot's name must end in .png, .svg or .pdf")
    subject: dict[str, Any] = {"parser": parser, "feature": feature, "model": model or None}
    subject |= {"extractor": extractor or None, "predicted": predicted}
    choice: dict[str, Any] = {"split": split, "punctuation": punctuation}
    choice["keep_punctuation"] = keep_punctuation
    has_subject = any(value is not None for value in subject.values())
    if export:
        for path in auditing.export_sentences(treebank, export, **choice):
            (note if has_subject else print)(str(path))
        if not has_subject:
            return
    if not has_subject:
        raise InputError("give --parser, --feature, --model, --extractor, --predicted or --export")
    subject |= {"takes": takes, "weights": weights, "width": width, "mirrored": mirrored}
    found = auditing.audit(
        treebank, **subject, **choice, seeds=seeds, protocol=protocol, level=level
    )
    print(json.dumps(found.as_dict()) if as_json else found)
    if plot:
        with replacing(plot) as temporary:
            found.plot().savefig(temporary, format=plot.suffix[1:].lower(), dpi=150)
