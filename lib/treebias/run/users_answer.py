"""Say whether pretraining has helped in a study of the user's own."""

from collections.abc import Mapping, Sequence

import pandas as pd

from treebias.engine.study.claims import UNCORRECTED, above_zero, t_interval
from treebias.evaluation.pairs import PAIRS
from treebias.notebook.lesson import Page
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.run.notebooks import Notebook
from treebias.run.opening import Answer, Panel, Row, bar_of
from treebias.run.pretraining_findings import (
    PERPLEXITY_SIDES,
    against_no_pretraining,
    basis_of,
    findings,
    headline_of,
    limits_of,
    perplexity_panel,
    reading_of,
    studies_in,
)


def users_answer(pages: Mapping[Notebook, Page]) -> Answer | None:
    """Answer for the first study whose arms, test or settings the user has chosen."""
    studies = studies_in(pages, are_users=True)
    if not studies:
        return None
    notebook, rows = next(iter(studies.items()))
    main_rows = against_no_pretraining(rows)
    other_rows = [row for row in rows if row not in main_rows]

    about = {row["condition"]: f"perplexity {row['perplexity']:.1f}" for row in main_rows}
    panels = [perplexity_panel(notebook, main_rows, about)]
    if other_rows:
        panels.append(_against_other_arms(notebook, other_rows))
    scores = [row for row in pages[notebook].shared.get("tasks", []) if row["task"] == PAIRS]
    limits = list(limits_of(main_rows))
    if scores:
        panels.append(_on_pairs(notebook, scores))
        limits.append("The intervals cover the choice of seed, and not the choice of your pairs.")
    return Answer(
        "Your study: does pretraining help?",
        headline_of(main_rows),
        [" ".join(findings(main_rows))],
        panels,
        limits,
        basis_of(main_rows),
        is_users=True,
    )


def _against_other_arms(notebook: Notebook, rows: Sequence[Row]) -> Panel:
    bars = [
        bar_of(row, f"{row['condition']} against {row['against']}", reading_of(row), unit="%")
        for row in rows
    ]
    title = "Change in test perplexity against the other arms"
    return Panel(title, notebook, "perplexity", bars, PERPLEXITY_SIDES)


def _on_pairs(notebook: Notebook, task_rows: Sequence[Row]) -> Panel:
    """Compare each arm with no pretraining on the user's minimal pairs, seed by seed."""
    scores = pd.DataFrame(task_rows).query("protocol == 'corrected'")
    by_seed = scores.pivot(index="seed", columns="condition", values="score")
    bars = []
    for arm in scores.condition.unique():
        if arm == NO_PRETRAINING:
            continue
        gain = t_interval(by_seed[arm] - by_seed[NO_PRETRAINING])
        row = {"ours": gain.mean, "low": gain.low, "high": gain.high, "interval": UNCORRECTED}
        reading = reading_of(row | {"verdict": above_zero(gain)})
        if gain.low == gain.high:  # this happens by luck on a handful of pairs, and proves nothing
            reading = "the same on each seed"
        bars.append(bar_of(row, arm, reading, f"accuracy {by_seed[arm].mean():.1f}%"))
    title = (
        f"Points of accuracy on your minimal pairs ({scores['items'].max():,} in all) against "
        f"no pretraining, which has {by_seed[NO_PRETRAINING].mean():.1f}%"
    )
    return Panel(title, notebook, "accuracy", bars, ("worse", "better"))
