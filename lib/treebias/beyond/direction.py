"""Both papers at once: pretrain on shapes or on their mirror images, then learn L and L′."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treebias.branching.grid import DIRECTIONS, ModelGrid
from treebias.branching.scoring import Scoring
from treebias.jobs.job import Job
from treebias.pretraining.closing import far_accuracy
from treebias.pretraining.controls import control_grid
from treebias.pretraining.grid import Grid
from treebias.study.claims import as_percent, of_ours, screened
from treebias.study.labels import with_change
from treebias.study.study import Study

ARMS = ("none", "constituency", "mirrored")
METHOD = "hidden-dist"  # the pipeline that Li et al. find fair, so that a gap is the model's own

_GAP_CLAIMS = {
    "real shapes give a larger gap than their mirror images": ("constituency", "mirrored"),
    "real shapes give a larger gap than none": ("constituency", "none"),
    "mirror images give a smaller gap than none": ("none", "mirrored"),
}
_PERPLEXITY_CLAIMS = {
    "real shapes beat their mirror images on English": ("constituency", "mirrored", "original"),
    "mirror images beat real shapes on reversed English": ("mirrored", "constituency", "reversed"),
}


class DirectionGrid:
    """Ju et al.'s model and training, with Li et al.'s corpus and extraction."""

    def __init__(self, grid: Grid, models: ModelGrid) -> None:
        self.grid, self.models = control_grid(grid).varied(text_rate_trials=1), models

    def finetuning_job(self, arm: str, direction: str, seed: int) -> Job:
        job, corpus = self.grid.finetuning_job(arm, seed), self.models.corpus_job("gpt2")
        job = with_change(job, corpus.labels["changes"], f"{direction} words")
        settings = {**job.settings, "direction": direction}
        return replace(job, settings=settings, parents={**job.parents, "text": corpus})

    def extraction_job(self, arm: str, seed: int) -> Job:
        parents = {direction: self.finetuning_job(arm, direction, seed) for direction in DIRECTIONS}
        labels = self.grid.finetuning_job(arm, seed).labels | {"condition": f"gpt2 after {arm}"}
        job = replace(self.models.extraction_job("gpt2", seed), parents=parents, labels=labels)
        corpus = self.models.corpus_job("gpt2")
        return with_change(job, corpus.labels["changes"], *self.models.extraction.changes())

    def jobs(self, seed: int) -> list[Job]:
        return [self.extraction_job(arm, seed) for arm in ARMS]


@dataclass(frozen=True)
class Directions:
    grid: DirectionGrid
    study: Study
    scoring: Scoring

    @classmethod
    def of(
        cls, grid: DirectionGrid, scoring: Scoring, seeds: Sequence[int] | None, recompute: bool
    ) -> "Directions":
        scale, changes = grid.models.scale, grid.models.own_changes(extracts=True)
        study = Study.of(grid.jobs, scale, scale.stored_control_seeds, seeds, recompute, changes)
        return cls(grid, study, scoring)

    def perplexity(self, arm: str, direction: str) -> NDArray[np.float64]:
        """On all the validation sentences, which choose nothing in training; one for each seed."""
        jobs = (self.grid.finetuning_job(arm, direction, seed) for seed in self.study.seeds)
        return np.array([self.study.rows(job, "perplexity")[-1]["perplexity"] for job in jobs])

    def far_accuracy(self, arm: str) -> float:
        return far_accuracy(self.study.table("closing", condition=arm).to_dict("records"))

    def gaps(self, arm: str, method: str = METHOD) -> pd.DataFrame:
        """A row of the table `extraction` for each seed."""
        how = {"method": method, **vars(self.scoring)}
        return self.study.table("extraction", condition=f"gpt2 after {arm}", **how)

    def claims(self) -> pd.DataFrame:
        """Those on the gap allow for each other, and so do those on perplexity."""
        about = partial(of_ours, "beyond", self.study, "extraction")
        gaps = {arm: self.gaps(arm).gap.to_numpy() for arm in ARMS}
        wider = screened([gaps[first] - gaps[second] for first, second in _GAP_CLAIMS.values()])
        lower = screened(
            [
                np.log(self.perplexity(first, direction) / self.perplexity(second, direction))
                for first, second, direction in _PERPLEXITY_CLAIMS.values()
            ]
        )
        rows = [
            about(claim, interval, 1, "difference in the gap, F1 points")
            for claim, interval in zip(_GAP_CLAIMS, wider, strict=True)
        ]
        rows += [
            about(claim, as_percent(interval), -1, "change in validation perplexity, %")
            for claim, interval in zip(_PERPLEXITY_CLAIMS, lower, strict=True)
        ]
        return pd.DataFrame(rows)
