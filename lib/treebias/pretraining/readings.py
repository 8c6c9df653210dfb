"""Sentences about results. Code writes them, so that a rerun cannot leave them wrong."""

from treebias.pretraining import tables
from treebias.pretraining.closing import LEARNED_PERCENT
from treebias.pretraining.comparison import Comparison
from treebias.pretraining.shapes import Shapes
from treebias.pretraining.statistics import crossings, is_paired
from treebias.show.formats import listed
from treebias.study.claims import is_lower

ONE_SEED = "One seed gives no interval, so no difference here can be told from chance."


def against(comparison: Comparison, baseline: str) -> str:
    """Which arms end better or worse than `baseline`."""
    if len(comparison.seeds) < 2:
        return ONE_SEED
    others = [arm for arm in comparison.arms if arm != baseline]
    found = {arm: is_lower(comparison.change(arm, baseline)) for arm in others}
    names = {arm: arm for arm in comparison.arms} | {"none": "no pretraining"}
    openings = {
        "holds": f"Better than {names[baseline]}",
        "reversed": f"Worse than {names[baseline]}",
        "undecided": f"Not told apart from {names[baseline]} by these seeds",
    }
    return " ".join(
        f"{opening}: {listed(names[arm] for arm in others if found[arm] == verdict)}."
        for verdict, opening in openings.items()
        if verdict in found.values()
    )


def learning(comparison: Comparison) -> str:
    """Whether the pretrained models can close a pair that is not adjacent."""
    table = tables.closing(comparison).query("guess == 'model'").dropna(subset="all beyond 1")
    shares = dict(zip(table.condition, table["all beyond 1"], strict=True))
    if not shares:
        return "No pair in these blocks has a token between its ends."
    scores = listed(f"{share:.0f}% for {arm}" for arm, share in shares.items())
    sentences = [f"Of the closing tokens beyond distance 1, the models get right {scores}."]
    # Where a symbol can come many times, nothing says which one is next, and no bar applies.
    paired = [arm for arm in shares if is_paired(comparison.grid.structure(arm).splits["test"])]
    learned = [arm for arm in paired if shares[arm] >= LEARNED_PERCENT]
    if learned:
        sentences.append(f"By our bar of {LEARNED_PERCENT}%, {listed(learned)} learned the pairs.")
    if others := [arm for arm in paired if arm not in learned]:
        sentences.append(
            f"For {listed(others)} that is below our bar of {LEARNED_PERCENT}%: whatever "
            "pretraining did for those models, it did without their having learned to match pairs."
        )
    return " ".join(sentences)


def ranking(comparison: Comparison) -> str:
    means = comparison.summary().sort_values("perplexity")
    arms = listed(f"{row.condition} ({row.perplexity:.1f})" for row in means.itertuples())
    return f"From the lowest test perplexity to the highest, the arms are {arms}."


def crossing_arcs(shapes: Shapes) -> str:
    crossed = int((crossings(shapes) > 0).sum())
    if crossed:
        return f"{crossed:,} of the arc arm's {len(shapes):,} sentences have crossing arcs."
    return (
        f"No arcs cross in the arc arm's {len(shapes):,} sentences. Its shapes are "
        "purely nested here, so they cannot show an effect of crossings."
    )
