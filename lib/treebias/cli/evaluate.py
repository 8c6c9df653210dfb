"""`treebias evaluate` compares models on the BabyLM tasks, or on the user's minimal pairs."""

import json
import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from treebias.cli.outputs import refuse_collisions, refuse_unwritable
from treebias.core.errors import InputError
from treebias.engine.jobs.files import write_text

if TYPE_CHECKING:
    from treebias.evaluation.results import Evaluations
    from treebias.evaluation.suite import Suite

JSON_FORMAT = 1  # of what --json prints for several models


def evaluate(
    models: Annotated[
        list[str],
        Argument(
            metavar="MODEL...",
            help="A causal model's folder, or its Hugging Face name or name@revision.",
        ),
    ],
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
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Save the scores as CSV or LaTeX.")
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="FILE", help="Save each item's log-probabilities as CSV.")
    ] = None,
    protocol: Annotated[str, Option(help="may, final or corrected.")] = "corrected",
    sample: Annotated[int | None, Option(min=1, help="Most items to take from a file.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For GLUE. Default: the task's.")] = None,
    rate: Annotated[float | None, Option(help="GLUE's learning rate. Default: 3e-5.")] = None,
    seed: Annotated[int | None, Option(min=0, help="For GLUE. Default: 42.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score and compare causal models on the BabyLM 2025 tasks, or on your own minimal pairs."""
    columns = {"good": good, "bad": bad, "group": group}
    for name, column in columns.items():
        if column is not None and not pairs:
            raise InputError(f"--{name} names a column of your own pairs, so it goes with --pairs")
    files = {option: path for option, path in (("--table", table), ("--scores", scores)) if path}
    _check_outputs(files, pairs)

    from treebias.evaluation.several import label_models, score_models
    from treebias.evaluation.suite import prepare

    by_label = label_models(models)
    pairs_source = {"path": pairs, **columns} if pairs else None
    suite = prepare(data, task or [], pairs_source, protocol, sample, epochs, rate, seed)
    _check_outputs_against(suite, files)
    evaluations = score_models(by_label, suite)

    print(json.dumps(_as_json(evaluations)) if as_json else evaluations)
    if files and not suite.tasks:
        raise InputError(f"No task was run, so {' and '.join(files)} wrote nothing.")
    if table:
        _save_table(evaluations, table)
    if scores:
        _save_scores(evaluations, scores)


def _as_json(evaluations: "Evaluations") -> dict[str, Any]:
    """Give one model's scores by task, or several models' scores with their paired tests."""
    from treebias.evaluation.pairs import PAIRS

    by_model: dict[str, dict[str, Any]] = {}
    for model, scores in evaluations.scores.items():
        by_model[model] = {}
        for task, result in scores.items():
            # BLiMP alone would add 67,000 rows, which are what --scores is for.
            shown = result if task == PAIRS else replace(result, by_item=[])
            by_model[model][task] = asdict(shown)
    if len(by_model) == 1:
        return next(iter(by_model.values()))
    differences = evaluations.differences().to_dict("records")
    return {"format": JSON_FORMAT, "models": by_model, "differences": differences}


def _save_table(evaluations: "Evaluations", file: Path) -> None:
    from treebias.engine.study.csv_files import as_csv
    from treebias.show.tables import as_latex

    if file.suffix.lower() == ".csv":
        write_text(file, as_csv(evaluations.table()))
    else:  # the comments hold what a caption has to say
        comments = textwrap.indent(evaluations.remarks(), "% ", lambda _: True)
        write_text(file, f"{comments}\n{as_latex(evaluations.for_reading())}")


def _save_scores(evaluations: "Evaluations", file: Path) -> None:
    """Save a row for each item. It names its model and task only if there are several of either."""
    from treebias.engine.study.csv_files import as_csv

    results = [result for scores in evaluations.scores.values() for result in scores.values()]
    first, *others = [result.by_item for result in results if result.by_item]
    write_text(file, as_csv(evaluations.by_item() if others else first))


def _check_outputs(files: dict[str, Path], pairs: Path | None) -> None:
    """Refuse what is wrong with the outputs whatever the tasks are."""
    for option, path in files.items():
        refuse_unwritable(option, path)
        if (
            pairs
            and path.suffix.lower() == ".csv"
            and path.resolve().is_relative_to(pairs.expanduser().resolve())
        ):
            raise InputError(
                f"{path}: the scores would replace your pairs, or be read as more of them. "
                f"Give {option} a file somewhere else."
            )


def _check_outputs_against(suite: "Suite", files: dict[str, Path]) -> None:
    """Refuse to write over a task's file, or to save items' scores if no task has any."""
    from treebias.evaluation.items import READERS
    from treebias.evaluation.pairs import PAIRS

    inputs = {
        path: f"a file of {task}" for task, data in suite.tasks.items() for path in data.paths
    }
    refuse_collisions(files.items(), inputs)
    if "--scores" in files and suite.tasks and suite.tasks.keys().isdisjoint([*READERS, PAIRS]):
        raise InputError(
            "--scores saves the scores of ranked texts, as in BLiMP or your own pairs. Reading and "
            "(Super)GLUE have none, so leave it out."
        )
