"""The controls of Ju et al.'s experiment: the jobs behind some questions, and their answers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treebias.errors import unknown_name
from treebias.jobs.job import Job
from treebias.pretraining import control_shapes as controls
from treebias.pretraining.closing import far_accuracy
from treebias.pretraining.encodings import Encoding, constituency_shape
from treebias.pretraining.grid import NO_PRETRAINING, Grid
from treebias.pretraining.questions import DIALS, NONE, STRUCTURED, Claim, Question, Run, models_of
from treebias.study.claims import as_percent, caveat, of_ours, screened
from treebias.study.study import Study


def control_grid(grid: Grid) -> Grid:
    """With an arm for each language of the controls."""
    crossed = {f"crossed {dial:g}": partial(controls.crossed_shape, dial=dial) for dial in DIALS}
    return grid.varied(
        Encoding("matched", "constituency", controls.matched_shape),
        Encoding("bigram", "constituency", controls.Bigrams(partial(grid.shapes, "constituency"))),
        Encoding("shuffle-dyck", "generator", controls.shuffled_shape),
        Encoding("repetition", "generator", controls.repetition_shape),
        *(Encoding(name, "dependency", shape) for name, shape in crossed.items()),
        Encoding("heads", "dependency", controls.head_shape, ids="distinct"),
        Encoding("apart", "constituency", constituency_shape, ids="apart"),
        Encoding("mirrored", "constituency", controls.mirrored_shape),
    )


def job_of(grid: Grid, run: Run, seed: int) -> Job:
    if run.arm not in grid.arms:
        raise unknown_name("arm", run.arm, grid.arms)
    return grid.varied(**run.changes).finetuning_job(run.arm, seed)


def control_jobs(grid: Grid, questions: Iterable[Question], seed: int) -> list[Job]:
    return [job_of(grid, run, seed) for run in models_of(questions)]


@dataclass(frozen=True)
class Controls:
    grid: Grid
    questions: Mapping[str, Question]
    study: Study

    @classmethod
    def of(
        cls,
        grid: Grid,
        questions: Mapping[str, Question],
        seeds: Sequence[int] | None,
        recompute: bool,
    ) -> "Controls":
        """The results behind these questions; see `Study.of`."""
        grid, scale = control_grid(grid), grid.scale
        jobs = partial(control_jobs, grid, questions.values())
        study = Study.of(jobs, scale, scale.stored_control_seeds, seeds, recompute)
        return cls(grid, questions, study)

    @cached_property
    def basis(self) -> str:
        return self.study.basis("perplexity")

    def test_perplexity(self, run: Run) -> NDArray[np.float64]:
        """One for each of the study's seeds."""
        jobs = (job_of(self.grid, run, seed) for seed in self.study.seeds)
        return np.array([self.study.rows(job, "perplexity")[-1]["perplexity"] for job in jobs])

    def far_accuracy(self, run: Run, seeds: Sequence[int] = ()) -> float:
        """In percent, beyond distance 1, pooled over seeds; NaN if there is nothing to close."""
        seeds = seeds or self.study.seeds
        jobs = [job_of(self.grid, run, seed).parents.get("pretrained") for seed in seeds]
        return far_accuracy([r for job in jobs if job for r in self.study.rows(job, "closing")])

    def claims(self, name: str, section: str = "5") -> pd.DataFrame:
        """Rows of `claims.csv`, whose intervals allow for the other claims of their question."""
        about = partial(of_ours, section, self.study, "perplexity")
        if name == "tokens":
            read = self.text_tokens(NONE)
            saved = {arm: 100 * self.saved_tokens(arm) / read for arm in STRUCTURED}
            return pd.DataFrame(
                about(f"{arm} saves text", interval, 1, "further text needed without it, %")
                | {"note": caveat(self.grid, [arm])}
                for arm, interval in zip(saved, screened(list(saved.values())), strict=True)
            )
        claims = self.questions[name].claims
        intervals = screened([self._log_ratios(claim) for claim in claims])
        return pd.DataFrame(
            about(claim.text, as_percent(interval), -1, "change in test perplexity, %")
            | {"note": caveat(self.grid, [claim.run.arm, claim.baseline.arm])}
            for claim, interval in zip(claims, intervals, strict=True)
        )

    def text_tokens(self, run: Run) -> int:
        scale = self.grid.varied(**run.changes).scale
        return scale.text_steps * scale.text_batch * scale.context

    def saved_tokens(self, arm: str) -> NDArray[np.float64]:
        """For each seed, how much more text a model without pretraining needs to do as well."""
        runs = [run for run in self.questions["tokens"].runs if run.arm == NO_PRETRAINING]
        tokens = [self.text_tokens(run) for run in runs]
        curves = np.transpose([self.test_perplexity(run) for run in runs])
        targets = self.test_perplexity(Run(arm))
        needed = [tokens_to_reach(*own, tokens) for own in zip(targets, curves, strict=True)]
        return np.array([own - self.text_tokens(Run(arm)) for own in needed])

    def _log_ratios(self, claim: Claim) -> NDArray[np.float64]:
        pairs = [(claim.run, claim.baseline), *filter(None, [claim.more_than])]
        first, *others = (np.divide(*map(self.test_perplexity, pair)) for pair in pairs)
        ratios: NDArray[np.float64] = np.log(first / math.prod(others))
        return ratios


def tokens_to_reach(target: float, perplexities: Sequence[float], tokens: Sequence[int]) -> float:
    """Where the line through whole runs, straight on log scales, first gets down to `target`.

    NaN if that is before the shortest run or after the longest.
    """
    for i in range(len(tokens) - 1):
        high, low = perplexities[i : i + 2]
        if high >= target >= low and high > low:
            share = math.log(high / target) / math.log(high / low)
            return float(tokens[i] * (tokens[i + 1] / tokens[i]) ** share)
    return math.nan
