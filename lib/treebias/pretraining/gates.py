"""Gates: a verdict is a finding only if the models had learned what the claim is about."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import entropy, gmean

from treebias.core.shape_batches import Ids, opening_ids, windows
from treebias.core.shapes import Shapes, distances
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.study.claims import OPEN
from treebias.engine.study.study import Study
from treebias.pretraining.statistics import far_pair_rules

_LEARNING = ["condition", "measure", "easy", "model", "best", "learned"]


def gate(study: Study, compared: Sequence[str], *unlearned: str) -> str:
    """For a claim on two conditions, given what else is `unlearned`.

    If both are pretrained, the claim is about which structure, so each must have learned its own.
    """
    rows = learning(study, compared)
    failed = rows.condition[rows.learned.eq(False) & (len(rows) == len(compared))]
    if arms := list(dict.fromkeys(name.partition(",")[0] for name in failed)):
        verb = "have not learned their" if arms[1:] else "has not learned its"
        unlearned += (f"{' and '.join(arms)} {verb} structure",)
    return "; ".join(filter(None, unlearned)) or OPEN


def unlearned_text(study: Study, baseline: str, split: str = "test") -> str:
    """Empty if that model beats the bigram that was fitted on the tokens that it read."""
    model = study.table("perplexity", condition=baseline, split=split)
    bigram = study.table("yardsticks", condition=baseline, split=split, model="bigram")
    read = bigram[bigram.tokens == bigram.tokens.min()]
    is_better = gmean(model.perplexity) < gmean(read.perplexity)
    return "" if is_better else f"{baseline} has not learned the text better than a bigram"


def learning(study: Study, conditions: Sequence[str] | None = None) -> pd.DataFrame:
    """For each pretrained condition: has it come half of the way from an `easy` rule to the `best`?

    Where symbols come in pairs, that is from the shortcut's share of far pairs to a stack's.
    Elsewhere it is from a bigram's loss to the bound. With no repeats there is nothing to learn.
    """
    rows, shown = [], study.shown(study.seeds[0])
    for name in conditions or dict(shown):
        last = (job for condition, job in shown if condition == name)
        for job in [own for own in with_ancestors(last) if own.kind == "pretrain"][-1:]:
            structure, settings = job.data["structure"], job.settings
            shapes: Shapes = structure.splits["test"]  # type: ignore[attr-defined]
            context = settings["architecture"].context
            if not distances(shapes).any() and not shapes.labels:
                rows.append((name, "nothing to learn", math.nan, math.nan, math.nan, True))
                continue
            if rules := far_pair_rules(shapes, context):
                far = study.table("closing", condition=name).query("distance > 1")
                measure, (easy, best) = "far pairs closed, %", rules
                model = 100 * far.correct.sum() / far.tokens.sum()
            else:
                test = study.table("structure", condition=name, split="test")
                measure, model, best = "loss, nats", test.loss.mean(), test.bound.mean()
                ids = settings["vocabulary"], structure.ids  # type: ignore[attr-defined]
                easy = _easy_loss(shapes, context, *ids)
            is_past = (model - (easy + best) / 2) * (1 if rules else -1) >= 0
            rows.append((name, measure, easy, model, best, bool(is_past)))
    return pd.DataFrame(rows, columns=_LEARNING)


def _easy_loss(shapes: Shapes, context: int, vocabulary: int, ids: Ids) -> float:
    """Of a model that knows how often the last id repeats, and how common each label is."""
    distance = windows(shapes, context, vocabulary, ids).distance
    symbols = shapes.symbols[: distance.size].reshape(distance.shape)
    kinds = np.where(symbols < 0, symbols, distance == 1)[:, 1:]  # 0 where the id must be guessed
    return float(
        entropy(np.unique(kinds, return_counts=True)[1])
        + np.mean(kinds == 0) * math.log(opening_ids(vocabulary, ids))
    )
