"""What Ju et al.'s models must have learned before a verdict on them counts as a finding."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from treebias.engine.study.gates import Requirement, beats_bigram
from treebias.engine.study.study import Study
from treebias.pretraining.arms import arm_of
from treebias.pretraining.shape_rules import CLOSED, NOTHING_TO_LEARN

_COLUMNS = ["condition", "measure", "easy", "model", "best", "learned"]


def learned_text(study: Study, condition: str, split: str = "test") -> Requirement:
    """Require that a condition's model beats the bigram that was fitted on the tokens it read."""
    models = study.table("perplexity", condition=condition, split=split)
    bigrams = study.table("yardsticks", condition=condition, split=split, model="bigram")
    bigrams = bigrams[bigrams.tokens == bigrams.tokens.min()]
    return beats_bigram(condition, _mean_perplexity(models), _mean_perplexity(bigrams))


def _mean_perplexity(rows: pd.DataFrame) -> float:
    """Give the geometric mean. SciPy has one, but its statistics are slow to import."""
    return float(np.exp(np.log(rows.perplexity).mean()))


def learned_structure(
    study: Study, compared: Sequence[str], shapes_study: Study | None = None
) -> Requirement:
    """Require that the compared conditions have learned their shapes, if all are pretrained.

    Only then is the claim about which structure is better, and not about pretraining as such.
    """
    rows = learning(study, compared, shapes_study)
    failed = list(dict.fromkeys(map(arm_of, rows.condition[rows.learned.eq(False)])))
    verb = "have not learned their" if len(failed) > 1 else "has not learned its"
    is_met = not failed or len(rows) < len(compared)
    return Requirement(is_met, f"{' and '.join(failed)} {verb} structure")


def learning(
    study: Study, conditions: Sequence[str] | None = None, shapes_study: Study | None = None
) -> pd.DataFrame:
    """Tell whether each pretrained condition has come half way from an `easy` rule to the `best`.

    Where symbols come in pairs, the measure is the share of non-adjacent brackets that are closed
    correctly, and elsewhere it is the loss. The rules' scores are in the table `shape_rules`, which
    is read from `shapes_study` if one is given.
    """
    shape_rules = (shapes_study or study).table("shape_rules").to_dict("records")
    rules_of = {row["condition"]: row for row in shape_rules}
    rows = []
    for condition in conditions or rules_of:
        test = study.table("structure", condition=condition, split="test")
        if test.empty:  # it is not pretrained, or not yet
            continue
        rules = rules_of[condition]
        if rules["measure"] == NOTHING_TO_LEARN:
            easy = model = best = math.nan
            has_learned = True
        elif rules["measure"] == CLOSED:
            apart = study.table("closing", condition=condition).query("distance > 1")
            easy, best = rules["easy"], rules["best"]
            model = 100 * apart.correct.sum() / apart.tokens.sum()
            has_learned = model >= (easy + best) / 2
        else:
            easy, model, best = rules["easy"], test.loss.mean(), test.bound.mean()
            has_learned = model <= (easy + best) / 2
        rows.append((condition, rules["measure"], easy, model, best, bool(has_learned)))
    return pd.DataFrame(rows, columns=_COLUMNS)
