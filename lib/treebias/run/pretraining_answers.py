"""These answers say whether pretraining has helped, in a user's study and in Ju et al.'s.

Both rest on the rows of `opening_rows`, which the notebooks have shared.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from treebias.engine.study.claims import OPEN, UNCORRECTED, above_zero, t_interval
from treebias.evaluation.pairs import PAIRS
from treebias.notebook.lesson import Page
from treebias.presets.scales import SCALES
from treebias.pretraining.arms import NO_PRETRAINING, PRETRAINED_ON, arm_of
from treebias.pretraining.control_shapes import POSITIVE_CONTROL
from treebias.run.notebooks import Notebook
from treebias.run.opening import Answer, Panel, Row, bar_of, listed, seeds_text

_QUESTION = "Does pretraining on bare syntactic structure help a model learn English?"
_METHOD = (
    "Each model is pretrained on a language that has no words, and then finetuned on English. "
    "We call each such language an arm, and compare it with no pretraining."
)
_ATTENTION_ALONE = (
    "In one experiment, we keep only the pretrained attention. We chose that method after trials "
    "on the same test text, which may flatter it."
)
_ALL_WEIGHTS = "In the other experiment, we keep all the pretrained weights, as the paper does."
_BEST_BASELINE = (
    "The first plot compares with the better of two models without pretraining. The tables below "
    "have the other one too, against which a gain may be less clear."
)
_NO_CONTROL = (
    "A positive control is pretraining that ought to help. No such control has shown a gain in "
    "the experiment that keeps all the weights. That experiment shows how its models did, but it "
    "cannot rule out a gain. So the tables below call these comparisons untested."
)
_NOT_ONLY_SYNTAX = (
    f"The arm “{POSITIVE_CONTROL}” has no trees, and it helps too. "
    "So a gain need not come from syntax."
)
_NO_GAIN = "We see no clear gain."
_RANDOM = "random"
_ABOUT_ARMS = PRETRAINED_ON | {POSITIVE_CONTROL: "the positive control, with no trees"}
_READINGS = {"holds": "better", "reversed": "worse", "undecided": "no clear difference"}
_PERPLEXITY_SIDES = ("better", "worse")


def users_answer(pages: Mapping[Notebook, Page]) -> Answer | None:
    """Answer for the first study whose arms, test or settings the user has chosen."""
    studies = _studies(pages, are_users=True)
    if not studies:
        return None
    notebook, rows = next(iter(studies.items()))
    main_rows = _rows_against_no_pretraining(rows)
    other_rows = [row for row in rows if row not in main_rows]

    about = {row["condition"]: f"perplexity {row['perplexity']:.1f}" for row in main_rows}
    panels = [_against_no_pretraining(notebook, main_rows, about)]
    if other_rows:
        panels.append(_against_other_arms(notebook, other_rows))
    scores = [row for row in pages[notebook].shared.get("tasks", []) if row["task"] == PAIRS]
    limits = list(_limits(main_rows))
    if scores:
        panels.append(_on_pairs(notebook, scores))
        limits.append("The intervals cover the choice of seed, and not the choice of your pairs.")
    return Answer(
        "Your study: does pretraining help?",
        _headline(main_rows),
        [" ".join(_findings(main_rows))],
        panels,
        limits,
        _basis(main_rows),
        is_users=True,
    )


def papers_answer(pages: Mapping[Notebook, Page]) -> Answer | None:
    """Answer Ju et al.'s question from the largest models in the report.

    If those keep only their attention, the largest that keep all their weights are shown too.
    """
    studies = {
        notebook: _rows_against_no_pretraining(rows)
        for notebook, rows in _studies(pages, are_users=False).items()
    }
    if not studies:
        return None
    by_size = sorted(studies, key=lambda book: -list(SCALES).index(studies[book][0]["scale"]))
    shown = by_size[:1]
    if _is_attention_alone(studies[shown[0]]):
        shown += [book for book in by_size if not _is_attention_alone(studies[book])][:1]

    reasons, panels, bases = [_METHOD], [], []
    for notebook, plot in zip(shown, ("The first plot", "The second"), strict=False):
        rows = studies[notebook]
        panel = _against_no_pretraining(notebook, rows, _ABOUT_ARMS)
        sentences = list(_findings(rows))
        if _is_attention_alone(rows):
            sentences.insert(0, _ATTENTION_ALONE)
            panel = panel._replace(title=f"Attention alone is carried over. {panel.title}")
        elif len(shown) > 1:
            sentences.insert(0, _ALL_WEIGHTS)
            panel = panel._replace(title=f"All weights are carried over. {panel.title}")
        reasons.append(" ".join(sentences))
        panels.append(panel)
        bases.append(_basis(rows, plot if len(shown) > 1 else "The plot"))
    if len({rows[0]["scale"] for rows in studies.values()}) > len(shown):
        bases.append("The verdicts on our smaller models are further down.")
    paper = SCALES["paper"]
    bases.append(f"The paper's models have {paper.layers} layers of width {paper.width}.")

    largest = _structured(studies[shown[0]])
    headline = _headline(largest)
    if _is_attention_alone(largest) and _arms_with(largest, "holds"):
        headline = f"{headline.removesuffix('.')}, if we keep only its attention."
    elif headline == _NO_GAIN:  # the positive control may still show one
        headline = "We see no clear gain from trees."
    claims = pages[shown[-1]].shared.get("claims", [])
    limits = [*_against_random(_structured(studies[shown[-1]]), claims), *_limits(largest)]
    if _arms_with(largest, "holds") and POSITIVE_CONTROL in _arms_with(studies[shown[0]], "holds"):
        limits.insert(0, _NOT_ONLY_SYNTAX)
    if studies[shown[0]][0]["against"] != NO_PRETRAINING:
        limits.append(_BEST_BASELINE)
    if len(shown) > 1 and any(row["control"] for row in studies[shown[-1]]):
        limits.append(_NO_CONTROL)
    return Answer(_QUESTION, headline, reasons, panels, limits, " ".join(bases))


def _rows_against_no_pretraining(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if arm_of(row["against"]) == NO_PRETRAINING]


def _structured(rows: Sequence[Row]) -> list[Row]:
    """Leave out the two arms whose languages have no syntactic structure."""
    return [row for row in rows if row["condition"] not in (_RANDOM, POSITIVE_CONTROL)]


def _is_attention_alone(rows: Sequence[Row]) -> bool:
    return all(row["is_attention_alone"] for row in rows)


def _studies(pages: Mapping[Notebook, Page], are_users: bool) -> dict[Notebook, Sequence[Row]]:
    """Give the opening rows of the notebooks that hold the user's studies, or of the others."""
    return {
        notebook: rows
        for notebook, page in pages.items()
        if (rows := page.shared.get("opening")) and rows[0]["is_users"] == are_users
    }


def _headline(rows: Sequence[Row]) -> str:
    if not rows[0]["learned_text"]:
        return "These models are too weak to tell."
    if rows[0]["seeds"] < 2:
        return "One seed cannot tell."
    if helpful := _arms_with(rows, "holds"):
        return f"Pretraining helps with {_the_arms(helpful)}."
    if any(row["control"] for row in rows):
        return "We see no gain, but we might have missed one."
    return _NO_GAIN


def _findings(rows: Sequence[Row]) -> Iterator[str]:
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
    if better := _arms_with(rows, "holds"):
        yield f"Perplexity is lower with {_the_arms(better)} than without pretraining."
    if worse := _arms_with(rows, "reversed"):
        yield f"Perplexity is higher with {_the_arms(worse)} than without pretraining."
    if unclear := _arms_with(rows, "undecided"):
        yield f"With {_the_arms(unclear)}, the difference could be due to chance."


def _against_random(rows: Sequence[Row], claims: Sequence[Row]) -> Iterator[str]:
    """Say which arms beat the paper's own baseline, if that counts as a finding."""
    findings = [
        claim["claim"] for claim in claims if (claim["verdict"], claim["gate"]) == ("holds", OPEN)
    ]
    winners = [
        row["condition"]
        for row in rows
        if any(text.startswith(f"{row['condition']} beats random in perp") for text in findings)
    ]
    if winners:
        yield (
            "Ju et al. compare structure only with pretraining on random tokens. Like them, we "
            f"find that this baseline ends with a higher perplexity than {_the_arms(winners)}."
        )


def _limits(rows: Sequence[Row]) -> Iterator[str]:
    """Say what the models had not learned, and whether the experiment could have shown a gain."""
    if not rows[0]["learned_text"]:  # the answer has said so, and nothing else matters then
        return
    if unlearned := [row["condition"] for row in rows if not row["learned_structure"]]:
        yield (
            f"With {_the_arms(unlearned)}, the models had not learned their structure by the end "
            "of pretraining, so they do not test whether knowing that structure helps."
        )
    if doubts := [row["control"] for row in rows if row["control"] and row["verdict"] != "holds"]:
        yield (
            "A positive control is pretraining that is known to help, and it shows whether an "
            f"experiment can find a gain at all. Here {doubts[0]}. That is why this experiment "
            "cannot rule out a gain."
        )


def _basis(rows: Sequence[Row], subject: str = "The result") -> str:
    row = rows[0]
    # A user's arm is fresh, and the arms beside it may be stored.
    sources = {source for other in rows for source in other["source"].split(" and ")}
    seeds = seeds_text(row["seeds"], listed(sorted(sources)))
    return (
        f"{subject} rests on {seeds} at the scale {row['scale']}, "
        f"whose models have {row['layers']} layers of width {row['width']}."
    )


def _against_no_pretraining(
    notebook: Notebook, rows: Sequence[Row], about: Mapping[str, str]
) -> Panel:
    bars = [
        bar_of(row, row["condition"], _reading(row), about.get(row["condition"], ""), "%")
        for row in rows
    ]
    baseline = rows[0]["against_perplexity"]
    title = f"Change in test perplexity, which is {baseline:.1f} without pretraining"
    return Panel(title, notebook, "perplexity", bars, _PERPLEXITY_SIDES)


def _against_other_arms(notebook: Notebook, rows: Sequence[Row]) -> Panel:
    bars = [
        bar_of(row, f"{row['condition']} against {row['against']}", _reading(row), unit="%")
        for row in rows
    ]
    title = "Change in test perplexity against the other arms"
    return Panel(title, notebook, "perplexity", bars, _PERPLEXITY_SIDES)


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
        reading = _reading(row | {"verdict": above_zero(gain)})
        if gain.low == gain.high:  # this happens by luck on a handful of pairs, and proves nothing
            reading = "the same on each seed"
        bars.append(bar_of(row, arm, reading, f"accuracy {by_seed[arm].mean():.1f}%"))
    title = (
        f"Points of accuracy on your minimal pairs ({scores['items'].max():,} in all) against "
        f"no pretraining, which has {by_seed[NO_PRETRAINING].mean():.1f}%"
    )
    return Panel(title, notebook, "accuracy", bars, ("worse", "better"))


def _reading(row: Row) -> str:
    if math.isnan(row["low"]):
        return ""
    return _READINGS[row["verdict"]]


def _arms_with(rows: Sequence[Row], verdict: str) -> list[str]:
    return [row["condition"] for row in rows if row["verdict"] == verdict]


def _the_arms(names: Sequence[str]) -> str:
    quoted = listed(f"“{name}”" for name in names)
    return f"the arms {quoted}" if len(names) > 1 else f"the arm {quoted}"
