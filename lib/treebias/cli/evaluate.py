"""`treebias evaluate` scores a model on the BabyLM tasks, or on the user's minimal pairs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from treebias.core.errors import InputError
from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.messages import aligned

if TYPE_CHECKING:
    from treebias.evaluation.ranking import TaskScore

_SHOWN_BY_GROUP = ("reading", "glue_filtered", "pairs")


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
    else:
        _print_scores(scores, protocol)


def _print_scores(scores: Mapping[str, "TaskScore"], protocol: str) -> None:
    headings = ("task", protocol, "measure", "chance", "shortest", "items", "ties")
    rows: list[Sequence[str]] = [headings]
    for name, task in scores.items():
        baselines = [_rounded(task.chance), _rounded(task.shortest)]
        counts = [str(task.items), str(task.ties)] if task.items else ["", ""]
        rows.append([name, _rounded(task.score), task.measure, *baselines, *counts])
        if name in _SHOWN_BY_GROUP:
            for group, score in task.groups.items():
                rows.append([f"  {group}", _rounded(score), "", "", "", "", ""])
    print(aligned(rows))
    for name, task in scores.items():
        if task.note:
            print(f"{name}: {task.note}")


def _rounded(score: float | None) -> str:
    return "" if score is None else f"{score:z.2f}"


def _check_output(file: Path, pairs: Path | None) -> None:
    if not pairs:
        raise InputError(
            "--scores goes with --pairs, since it saves a score for each of your pairs"
        )
    if file.suffix.lower() != ".csv":
        raise InputError(f"{file}: --scores writes CSV, so give a name that ends in .csv")
    if file.resolve().is_relative_to(pairs.expanduser().resolve()):
        raise InputError(
            f"{file}: the scores would replace your pairs, or be read as more of them. "
            "Give --scores a file somewhere else."
        )
