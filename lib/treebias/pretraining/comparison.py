"""Comparing models by their test perplexity: the Experiment, its Claims, and its public face."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treebias.errors import InputError, unknown_name
from treebias.jobs.scheduler import output_of
from treebias.pretraining.grid import Grid, Run
from treebias.study.claims import Claim, geometric_interval, percent_change
from treebias.study.study import Experiment, Study
from treebias.values import whole_number

_COLUMNS = {
    "perplexity": ("step", "split", "perplexity"),
    "structure": ("step", "split", "loss", "bound"),
    "closing": ("distance", "tokens", "correct", "copied"),
    "rates": ("rate", "perplexity", "chosen"),
}


def compare(
    grid: Grid,
    runs: Iterable[Run | str],
    claims: Callable[[Study], Sequence[Claim]] = lambda study: (),
    stored_seeds: int | None = None,
) -> Experiment:
    """Pretrain, finetune and test each of these arms or runs, under its name as the condition."""
    named: dict[str, Run] = {}
    for run in (Run(own) if isinstance(own, str) else own for own in runs):
        if named.setdefault(str(run), run) != run:
            raise InputError(f"two runs with other settings are both called {run}")
    return Experiment(
        grid.scale,
        lambda seed: {name: grid.job(run, seed) for name, run in named.items()},
        stored_seeds or grid.scale.stored_seeds,
        claims,
    )


def beats(study: Study, run: Run | str, baseline: Run | str, text: str = "", **about: Any) -> Claim:
    """That `run` ends with the lower test perplexity. `about` holds further fields of the Claim."""
    rows = [_tested(study, own) for own in (run, baseline)]
    contrast = np.log(rows[0].perplexity.to_numpy() / rows[1].perplexity.to_numpy())
    about = {"measure": "change in test perplexity, %", "is_log_ratio": True} | about
    return Claim(text or f"{run} beats {baseline}", contrast, rows=rows, **about)


@dataclass(frozen=True, repr=False)
class Comparison:
    """A study of `compare`, as tidy tables whose `source` says where each row comes from."""

    study: Study

    def __repr__(self) -> str:
        return f"{self.basis}\n{self.summary().round(1).to_string(index=False)}"

    @property
    def arms(self) -> list[str]:
        return self.study.conditions

    @property
    def seeds(self) -> list[int]:
        return self.study.seeds

    @property
    def basis(self) -> str:
        return self.study.basis("perplexity")

    @property
    def perplexity(self) -> pd.DataFrame:
        return self._table("perplexity")

    @property
    def structure(self) -> pd.DataFrame:
        return self._table("structure")

    @property
    def closing(self) -> pd.DataFrame:
        return self._table("closing")

    @property
    def rates(self) -> pd.DataFrame:
        """Those that were tried for finetuning, if any. All seeds share them."""
        return self._table("rates", seed=self.seeds[0]).drop(columns="seed")

    def test_perplexity(self, arm: Run | str) -> list[float]:
        """One for each of `seeds`, in that order."""
        return list(_tested(self.study, arm).perplexity)

    def summary(self) -> pd.DataFrame:
        """Each arm's test perplexity: the geometric mean over seeds, and its 95% interval."""
        rows = [(arm, *geometric_interval(self.test_perplexity(arm))) for arm in self.arms]
        return pd.DataFrame(rows, columns=["condition", "perplexity", "low", "high"])

    def differences(self, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """How much higher the first arm's test perplexity is, in percent, paired by seed."""
        rows = [(*pair, *percent_change(*map(self.test_perplexity, pair))) for pair in pairs]
        return pd.DataFrame(rows, columns=["condition", "against", "change %", "low", "high"])

    def model(self, arm: str, seed: int = 0) -> Path:
        """The folder of a finetuned model. No model is stored, so it may be trained first."""
        jobs = dict(self.study.jobs(whole_number("seed", seed, least=0)))
        if arm not in jobs:
            raise unknown_name("arm", arm, jobs)
        return output_of(jobs[arm])

    def drift(self) -> pd.DataFrame:
        """Each number from this machine beside the stored one from the same settings and seed."""
        return self.study.drift

    def _table(self, name: str, **wanted: object) -> pd.DataFrame:
        columns = ["condition", "seed", *_COLUMNS[name], "source"]
        return self.study.table(name, **wanted).reindex(columns=columns)


def _tested(study: Study, run: Run | str) -> pd.DataFrame:
    if str(run) not in study.conditions:
        raise unknown_name("arm", str(run), study.conditions)
    return study.table("perplexity", condition=str(run), split="test")
