"""The command that scores a model on the BabyLM tasks."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treebias.core.errors import InputError
from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.messages import aligned


def evaluate(
    model: Annotated[str, Argument(help="A causal model's Hugging Face name or folder.")],
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="BabyLM's evaluation_data. Without it: BLiMP, Zorro."),
    ] = None,
    task: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A task's folder name. Repeatable. Default: all but GLUE."),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Your own minimal pairs: a CSV, TSV or JSON lines file, or a folder.",
        ),
    ] = None,
    good: Annotated[
        str | None, Option(metavar="COLUMN", help="The pairs' good sentences. Default: good.")
    ] = None,
    bad: Annotated[
        str | None, Option(metavar="COLUMN", help="The pairs' bad sentences. Default: bad.")
    ] = None,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Their groups. Or `file`, or `none` for one group."),
    ] = None,
    by_item: Annotated[
        Path | None,
        Option("--scores", metavar="FILE", help="Save each of those pairs' scores as CSV."),
    ] = None,
    protocol: Annotated[str, Option(help="may, final or corrected.")] = "corrected",
    sample: Annotated[int | None, Option(min=1, help="Most items to take from a file.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For GLUE. Default: the task's.")] = None,
    rate: Annotated[float | None, Option(help="GLUE's learning rate. Default: 3e-5.")] = None,
    seed: Annotated[int | None, Option(min=0, help="For GLUE. Default: 42.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a causal language model on the BabyLM 2025 tasks, or on your own minimal pairs."""
    from treebias.evaluation import suite

    columns = {"good": good, "bad": bad, "group": group}
    for name, column in columns.items():
        if column is not None and not pairs:
            raise InputError(f"--{name} names a column of your own pairs, so it goes with --pairs")
    if by_item:
        _check_output(by_item, pairs)
    scores = suite.evaluate(
        model,
        data,
        task or [],
        pairs={"path": pairs, **columns} if pairs else None,
        protocol=protocol,
        sample=sample,
        epochs=epochs,
        rate=rate,
        seed=seed,
    )
    if by_item:
        import pandas as pd

        from treebias.engine.study.csv_files import as_csv

        write_text(by_item, as_csv(pd.DataFrame(scores["pairs"].by_item)))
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
        if name in ("reading", "glue_filtered", "pairs"):
            rows += [(f"  {part}", shown(value), *[""] * 5) for part, value in own.groups.items()]
    print(aligned(rows))
    for name, own in scores.items():
        if own.note:
            print(f"{name}: {own.note}")


def _check_output(file: Path, pairs: Path | None) -> None:
    if not pairs or file.suffix.lower() != ".csv":
        raise InputError("--scores goes with --pairs, and its file's name ends in .csv")
    if file.resolve().is_relative_to(pairs.expanduser().resolve()):
        raise InputError(f"{file}: the scores would replace your pairs, or be read as more of them")
