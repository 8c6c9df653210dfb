"""Our main experiment: the paper's arms, a positive control, and two baselines without pretraining.

Its claims were fixed before any of their seeds was trained.
"""

from collections.abc import Sequence
from typing import Any

from treebias.engine.study.claims import Claim
from treebias.engine.study.study import Experiment, Study
from treebias.pretraining.answer import claims_of_the_paper
from treebias.pretraining.arms import ARMS, NO_PRETRAINING, Run
from treebias.pretraining.comparison import beats, compare
from treebias.pretraining.control_shapes import HU_DYCK, POSITIVE_CONTROL
from treebias.pretraining.grid import Grid

MAIN_ARMS = (*ARMS, HU_DYCK, POSITIVE_CONTROL)


def shorter_baseline(grid: Grid) -> Run:
    """Give the model without pretraining half the context, which suited it best in the search.

    It reads twice as many blocks at each step, and so the same number of tokens.
    """
    context, batch = grid.scale.context // 2, grid.scale.text_batch * 2
    return Run(NO_PRETRAINING, f"context {context}", {"context": context, "text_batch": batch})


def main_experiment(grid: Grid) -> Experiment:
    """Ask whether each pretrained arm ends with a lower test perplexity than each baseline.

    The positive control is judged alone. The other arms' intervals against one baseline are
    corrected together for multiple comparisons. The paper's own claims come last.
    """
    baselines = [Run(NO_PRETRAINING), shorter_baseline(grid)]
    pretrained = [arm for arm in grid.arms if arm != NO_PRETRAINING]

    def claims(study: Study) -> Sequence[Claim]:
        all_claims: list[Claim] = []
        for baseline in baselines:
            for arm in pretrained:
                family = "" if arm == POSITIVE_CONTROL else str(baseline)
                about: dict[str, Any] = {"family": family, "decimals": 1}
                all_claims.append(beats(study, arm, baseline, grid=grid, **about))
        return [*all_claims, *claims_of_the_paper(study, grid)]

    return compare(grid, [*baselines, *pretrained], claims)
