"""What a job on a BabyLM task does. Planning one should not wait for torch."""

from typing import Any

from treebias.engine.jobs.job import Tables
from treebias.engine.jobs.workspace import Workspace


def score_task(space: Workspace, **arguments: Any) -> Tables:
    """Score one model on one task, as `evaluation.work.score_task` describes."""
    from treebias.evaluation import work

    return work.score_task(space, **arguments)
