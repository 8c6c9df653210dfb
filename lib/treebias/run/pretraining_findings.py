"""Put into words and plots whether pretraining has helped, from the rows of `opening_rows`."""

import math
from collections.abc import Iterator, Mapping, Sequence

from treebias.notebook.lesson import Page
from treebias.pretraining.arms import NO_PRETRAINING, arm_of
from treebias.run.notebooks import Notebook
from treebias.run.opening import Panel, Row, bar_of, listed, seeds_text

NO_GAIN = "We see no clear gain."
PERPLEXITY_SIDES = ("better", "worse")
_READINGS = {"holds": "better", "reversed": "worse", "undecided": "no clear difference"}


def studies_in(pages: Mapping[Notebook, Page], are_users: bool) -> dict[Notebook, Sequence[Row]]:
    """Give the opening rows of the notebooks that hold the user's studies, or of the others."""
    return {
        notebook: rows
        for notebook, page in pages.items()
        if (rows := page.shared.get("opening")) and rows[0]["is_users"] == are_users
    }


def against_no_pretraining(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if arm_of(row["against"]) == NO_PRETRAINING]


def headline_of(rows: Sequence[Row]) -> str:
    if not rows[0]["learned_text"]:
        return "These models are too weak to tell."
    if rows[0]["seeds"] < 2:
        return "One seed cannot tell."
    if helpful := arms_with(rows, "holds"):
        return f"Pretraining helps with {the_arms(helpful)}."
    if any(row["control"] for row in rows):
        return "We see no gain, but we might have missed one."
    return NO_GAIN


def findings(rows: Sequence[Row]) -> Iterator[str]:
    """Say which arms end clearly below or above no pretraining, or why we cannot say."""
    if not rows[0]["learned_text"]:
        yield (
            "The model without pretraining predicts the text no better than a bigram model does. "
            "It has hardly begun to learn, so no difference below counts as a finding. "
            "A larger scale trains better models."
        )
        return
    if rows[0]["seeds"] < 2:
        yield "A confidence interval needs at least two seeds, as with -p seeds 5."
        return
    if better := arms_with(rows, "holds"):
        yield f"Perplexity is lower with {the_arms(better)} than without pretraining."
    if worse := arms_with(rows, "reversed"):
        yield f"Perplexity is higher with {the_arms(worse)} than without pretraining."
    if unclear := arms_with(rows, "undecided"):
        yield f"With {the_arms(unclear)}, the difference could be due to chance."


def limits_of(rows: Sequence[Row]) -> Iterator[str]:
    """Say what the models had not learned, and whether the experiment could have shown a gain."""
    if not rows[0]["learned_text"]:  # the answer has said so, and nothing else matters then
        return
    if unlearned := [row["condition"] for row in rows if not row["learned_structure"]]:
        yield (
            f"With {the_arms(unlearned)}, the models had not learned their structure by the end "
            "of pretraining, so they do not test whether knowing that structure helps."
        )
    if doubts := [row["control"] for row in rows if row["control"] and row["verdict"] != "holds"]:
        yield (
            "A positive control is pretraining that is known to help, and it shows whether an "
            f"experiment can find a gain at all. Here {doubts[0]}. That is why this experiment "
            "cannot rule out a gain."
        )


def basis_of(rows: Sequence[Row], subject: str = "The result") -> str:
    row = rows[0]
    # A user's arm is fresh, and the arms beside it may be stored.
    sources = {source for other in rows for source in other["source"].split(" and ")}
    seeds = seeds_text(row["seeds"], listed(sorted(sources)))
    return (
        f"{subject} rests on {seeds} at the scale {row['scale']}, "
        f"whose models have {row['layers']} layers of width {row['width']}."
    )


def perplexity_panel(notebook: Notebook, rows: Sequence[Row], about: Mapping[str, str]) -> Panel:
    bars = [
        bar_of(row, row["condition"], reading_of(row), about.get(row["condition"], ""), "%")
        for row in rows
    ]
    baseline = rows[0]["against_perplexity"]
    title = f"Change in test perplexity, which is {baseline:.1f} without pretraining"
    return Panel(title, notebook, "perplexity", bars, PERPLEXITY_SIDES)


def reading_of(row: Row) -> str:
    if math.isnan(row["low"]):
        return ""
    return _READINGS[row["verdict"]]


def arms_with(rows: Sequence[Row], verdict: str) -> list[str]:
    return [row["condition"] for row in rows if row["verdict"] == verdict]


def the_arms(names: Sequence[str]) -> str:
    quoted = listed(f"“{name}”" for name in names)
    return f"the arms {quoted}" if len(names) > 1 else f"the arm {quoted}"
