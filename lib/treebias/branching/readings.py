"""Sentences about results. Code writes them, so that a rerun cannot leave them wrong."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from treebias.branching import model_tables
from treebias.branching.brackets import Floats
from treebias.branching.grid import MODELS, ModelGrid
from treebias.branching.scoring import Scoring
from treebias.show.formats import listed
from treebias.show.tables import points_text
from treebias.study.claims import Interval, t_interval
from treebias.study.study import Study


def twins(study: Study) -> str:
    table = model_tables.perplexity(study)
    changes = 100 * (table["L"] / table["ignoring context"] - 1)
    verb, shares = "changes", changes.map("{:+.0f}%".format)
    if (changes < 0).all():
        verb, shares = "lowers", (-changes).map("{:.0f}%".format)
    each = listed(f"{share} for {name}" for name, share in zip(table.model, shares, strict=True))
    return f"Against a model that ignores context, training on L {verb} the perplexity by {each}."


def sentences_read(grid: ModelGrid, rows: pd.DataFrame) -> str:
    total, sampled = len(grid.gold["test"]), rows.name.str.endswith("BERT, MART")
    left_out = total - int(rows.sentences[~sampled].min())
    text = f"There are {total:,} test sentences"
    text += (
        f"; up to {left_out:,} do not fit a model's context and are left out." if left_out else "."
    )
    if sampled.any():
        size, words = rows.sentences[sampled].iloc[0], grid.scale.impact_words
        text += f" Perturbed masking reads {size:,} of them, of at most {words:,} words."
    elif rows.name.str.contains("MART").any():
        text += " BERT with MART was not run: a split has no sentence within `impact_words`."
    return text


def against_baselines(rows: pd.DataFrame) -> str:
    """By their means on L."""
    sentences = []
    for baseline in ("RANDOM", "RIGHT-B"):
        above = rows.name[rows.original > rows[baseline]]
        which = "none" if above.empty else "all" if len(above) == len(rows) else "; ".join(above)
        sentences.append(f"Above {baseline} on L: {which}.")
    return " ".join(sentences)


def training(study: Study, scoring: Scoring) -> str:
    gains = []
    for model, name in MODELS.items():
        trained, untrained = (
            study.table("extraction", condition=condition, method="hidden-dist", **vars(scoring))
            for condition in (model, f"untrained {model}")
        )
        gain = t_interval(trained.original.to_numpy() - untrained.original.to_numpy())
        gains.append(f"{points_text(*gain)} for {name}")
    return f"Training changes the F1 on L by {listed(gains)}."


def spread(seeds: pd.DataFrame) -> str:
    gaps = seeds[seeds.name.isin(MODELS.values())].groupby("name", sort=False).gap
    if gaps.size().max() < 2:
        return "One seed cannot show how far another would move these gaps."
    ranges = (f"{width:.1f} for {name}" for name, width in (gaps.max() - gaps.min()).items())
    return f"From the lowest seed to the highest, the gap moves by {listed(ranges)}."


def balance(depths: Mapping[str, Floats], difference: Interval) -> str:
    means = listed(f"{np.mean(own):.2f} for {name}" for name, own in depths.items())
    return (
        f"The brackets around the average word number {means}. "
        f"ATTNSPAN against RANDOM: {points_text(*difference)}."
    )


def by_position(changes: Mapping[str, Interval]) -> str:
    each = listed(f"{points_text(*change, 3)} for {name}" for name, change in changes.items())
    return f"From a sentence's first half to its second, the mean distance changes by {each}."


def punctuation(rows: pd.DataFrame) -> str:
    """Where the two intervals lie on opposite sides of zero."""
    flipped = [
        str(language)
        for language, own in rows.groupby("language", sort=False)
        if own.low.max() > 0 > own.high.min()
    ]
    if not flipped:
        return "In no language here does punctuation clearly change the sign of the gap."
    return f"Punctuation changes the sign of the gap in: {'; '.join(flipped)}."
