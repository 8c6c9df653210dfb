"""A scale at which the brackets are learned: the search for it, and what learning them is worth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from treebias.jobs.job import Job
from treebias.pretraining.closing import LEARNED_PERCENT, far_accuracy
from treebias.pretraining.controls import Controls
from treebias.pretraining.grid import ARMS, SEARCH_SEED, Grid
from treebias.pretraining.questions import (
    ARC,
    CONSTITUENCY,
    EMBEDDINGS_ALONE,
    FRESH_EMBEDDINGS,
    NONE,
    Claim,
    Question,
    Run,
)
from treebias.study.claims import of_ours, screened
from treebias.study.scales import Scale
from treebias.study.study import Study

SEARCHED = (CONSTITUENCY, ARC)

NO_CURRICULUM = Run("constituency", "no curriculum", {"structure_curriculum": 0.0})
_USUAL_START = {"initialisation": "gpt2"}
_MUON = {"text_optimizer": "muon"}


def ladder(scale: Scale) -> list[Run]:
    """Whole runs of pretraining, from a third of the scale's steps to four thirds."""
    lengths = sorted({max(1, scale.structure_steps * thirds // 3) for thirds in (1, 2, 3, 4)})
    return [
        Run(run.arm, f"{steps:,} steps", {"structure_steps": steps})
        for run in SEARCHED
        for steps in lengths
    ]


def ablations(scale: Scale) -> list[Run]:
    """The scale's own pretraining, and that with one thing changed."""
    longer = {"context": 2 * scale.context, "structure_batch": max(1, scale.structure_batch // 2)}
    adamw: dict[str, object] = {"structure_optimizer": "adamw"}
    changed: dict[str, Mapping[str, object]] = {
        "GPT-2's initialisation": _USUAL_START,
        "AdamW": adamw,
        "AdamW, a third of the rate": adamw | {"structure_rate": scale.structure_rate / 3},
        "half the layers": {"layers": max(1, scale.layers // 2)},
        "twice the context": longer,
    }
    return [CONSTITUENCY, NO_CURRICULUM, *(Run("constituency", *own) for own in changed.items())]


def _questions() -> dict[str, Question]:
    none, *pretrained = arms = [Run(arm) for arm in ARMS]
    orders = [("arc", "constituency"), ("depth", "constituency"), ("constituency", "nested")]
    usual = Run("none", "GPT-2's initialisation", _USUAL_START)
    muon = [Run(arm, "finetuned with Muon", _MUON) for arm in ("none", "constituency")]
    rivals = [
        Claim("constituency beats itself without a curriculum", CONSTITUENCY, NO_CURRICULUM),
        Claim("constituency beats its embeddings alone", CONSTITUENCY, EMBEDDINGS_ALONE),
        Claim("with fresh embeddings, it beats none", FRESH_EMBEDDINGS, NONE),
        Claim("it beats none with GPT-2's initialisation", CONSTITUENCY, usual),
        Claim("it beats none when both are finetuned with Muon", muon[1], muon[0]),
    ]
    shown = [NONE, usual, NO_CURRICULUM, EMBEDDINGS_ALONE, FRESH_EMBEDDINGS, CONSTITUENCY, *muon]
    return {
        "gain": Question(arms, [Claim(f"{run} beats none", run, none) for run in pretrained]),
        "order": Question(arms, [Claim(f"{a} beats {b}", Run(a), Run(b)) for a, b in orders]),
        "rivals": Question(shown, rivals),
    }


QUESTIONS = _questions()


def search_jobs(grid: Grid) -> dict[Run, Job]:
    """Pretraining alone, on one seed."""
    return {
        run: _grid_of(grid, run).pretraining_job(run.arm, SEARCH_SEED)
        for run in [*ladder(grid.scale), *ablations(grid.scale)]
    }


def _grid_of(grid: Grid, run: Run) -> Grid:
    if "context" in run.changes:  # a grid's data depend on it
        return Grid(replace(grid.scale, **run.changes))
    return grid.varied(**run.changes)


@dataclass(frozen=True)
class Search:
    jobs: Mapping[Run, Job]
    study: Study

    @classmethod
    def of(cls, grid: Grid, recompute: bool) -> "Search":
        jobs = search_jobs(grid)
        distinct = {job.key: job for job in jobs.values()}
        return cls(jobs, Study.once(list(distinct.values()), grid.scale, recompute))

    def far_accuracy(self, run: Run) -> float:
        return far_accuracy(self.study.rows(self.jobs[run], "closing"))


def learned(controls: Controls) -> pd.DataFrame:
    """Rows of `claims.csv`: that each searched arm is above the bar, whatever the seed."""
    about = partial(of_ours, "beyond", controls.study, "closing")
    margins = [
        [controls.far_accuracy(run, [seed]) - LEARNED_PERCENT for seed in controls.study.seeds]
        for run in SEARCHED
    ]
    measure = f"far pairs closed, points above {LEARNED_PERCENT}"
    return pd.DataFrame(
        about(f"{run} closes over {LEARNED_PERCENT}% of far pairs", interval, 1, measure)
        | {"note": "The scale was chosen on seeds 0 to 2, by this score on these same shapes."}
        for run, interval in zip(SEARCHED, screened(margins), strict=True)
    )
