"""The tables and the figure of the experiment that joins the two papers."""

import pandas as pd
from matplotlib.figure import Figure

from treebias.beyond.direction import ARMS, METHOD, Directions
from treebias.branching.grid import DIRECTIONS
from treebias.branching.model_tables import METHOD_NAMES
from treebias.pretraining.closing import LEARNED_PERCENT
from treebias.pretraining.readings import ONE_SEED
from treebias.show.figures import DIRECTION_COLOURS, mark_seeds, name_rows, new_figure
from treebias.show.formats import listed
from treebias.show.tables import points_text
from treebias.study.claims import geometric_interval, t_interval

_LANGUAGES = {"original": "English", "reversed": "reversed English"}


def perplexity_table(found: Directions) -> pd.DataFrame:
    rows = [
        (arm, _LANGUAGES[direction], *geometric_interval(found.perplexity(arm, direction)))
        for direction in DIRECTIONS
        for arm in ARMS
    ]
    columns = ["pretraining", "finetuned on", "perplexity", "low", "high"]
    return pd.DataFrame(rows, columns=columns).round(1)


def perplexity_figure(found: Directions) -> Figure:
    figure, panels = new_figure(2, height=2.6, sharex=True, sharey=True)
    for axes, (direction, colour) in zip(panels, DIRECTION_COLOURS.items(), strict=True):
        for y, arm in enumerate(ARMS):
            values = found.perplexity(arm, direction)
            mark_seeds(axes, y, values, geometric_interval(values), colour)
        axes.set(title=f"Finetuned on {_LANGUAGES[direction]}", xlabel="perplexity")
        name_rows(axes, list(ARMS))
    return figure


def gaps(found: Directions, method: str = METHOD) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Means over seeds and single seeds, as `branching.plots.gaps` takes them."""
    seeds = {arm: found.gaps(arm, method).assign(name=arm) for arm in ARMS}
    rows = [
        (arm, own.original.mean(), own["reversed"].mean(), *t_interval(own.gap))
        for arm, own in seeds.items()
    ]
    columns = ["name", "original", "reversed", "gap", "low", "high"]
    return pd.DataFrame(rows, columns=columns), pd.concat(seeds.values())


def gaps_by_method(found: Directions) -> pd.DataFrame:
    rows = [
        {"method": name} | {arm: points_text(*t_interval(found.gaps(arm, own).gap)) for arm in ARMS}
        for own, name in METHOD_NAMES.items()
    ]
    return pd.DataFrame(rows)


def reading(claims: pd.DataFrame) -> str:
    """The answer to the notebook's question, from the rows of `Directions.claims`."""
    first = claims.iloc[0]
    if first.seeds < 2:
        return ONE_SEED
    answers = {
        "holds": "Here the shapes plant a bias: the trees lean the way that they did.",
        "reversed": "Here the trees lean against the shapes, which is the opposite of planting.",
        "undecided": "No planted bias shows here.",
    }
    answer = (
        f"{answers[first.verdict]} Real shapes in place of their mirror images move the gap by "
        f"between {first.low:+.1f} and {first.high:+.1f} points."
    )
    sides = {("holds", "reversed"): "right", ("reversed", "holds"): "left"}
    if side := sides.get(tuple(claims.verdict.iloc[1:3])):
        answer += (
            f" Against no pretraining, both kinds of shape move it to the {side}. So that move "
            "comes from pretraining as such, and not from the shapes' direction."
        )
    winners = {("holds", "reversed"): "Real shapes", ("reversed", "holds"): "Mirror images"}
    if winner := winners.get(tuple(claims.verdict.iloc[3:5])):
        answer += f" {winner} give the lower perplexity in both languages, so no match is at work."
    return answer


def learning(found: Directions) -> str:
    shares = {arm: found.far_accuracy(arm) for arm in ARMS[1:]}
    scores = listed(f"{share:.0f}% for {arm}" for arm, share in shares.items())
    side = "Both are above" if min(shares.values()) >= LEARNED_PERCENT else "That is short of"
    return (
        f"Of the closing tokens beyond distance 1, the pretrained models get right {scores}. "
        f"{side} our bar of {LEARNED_PERCENT}% for having learned the pairs."
    )
