"""The pretraining comparison: a grid's results, stored or fresh, as tidy tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from treebias.encoding import Encoding
from treebias.errors import unknown_name
from treebias.experiments.intervals import Interval, geometric_interval, percent_change
from treebias.experiments.pretraining import Grid, output_of
from treebias.experiments.results import Results, gather
from treebias.experiments.scales import Scale
from treebias.jobs.job import Job

LEARNED_PERCENT = 80  # of closing tokens beyond distance 1

_MEASURES = {"perplexity": "perplexity", "structure": "loss"}  # table: its column of results


@dataclass(frozen=True)
class Comparison:
    """Its tables cover `seeds`, and their `source` column says where each row comes from."""

    grid: Grid
    seeds: list[int]
    fresh_seeds: list[int]  # those with results from this machine
    results: Results
    judged_on_stored: bool  # one fresh seed supports no interval, so stored seeds stand in

    @property
    def arms(self) -> list[str]:
        return list(self.grid.arms)

    @property
    def perplexity(self) -> pd.DataFrame:
        """condition, seed, step, split, perplexity, source"""
        return self._judged("perplexity")

    @property
    def structure(self) -> pd.DataFrame:
        """condition, seed, step, split, loss, bound, source"""
        return self._judged("structure")

    @property
    def closing(self) -> pd.DataFrame:
        """condition, seed, distance, tokens, correct, copied, source"""
        return self._judged("closing")

    @property
    def rates(self) -> pd.DataFrame:
        """condition, rate, perplexity, chosen, source; empty if no finetuning rates were tried"""
        rows = self._judged("rates")
        return rows[rows.seed == self.seeds[0]].drop(columns="seed") if len(rows) else rows

    @property
    def source(self) -> str:
        return " and ".join(sorted(set(self.perplexity.source), reverse=True))

    @property
    def basis(self) -> str:
        """What the numbers rest on, for captions."""
        seeds = "1 seed" if len(self.seeds) == 1 else f"{len(self.seeds)} seeds"
        return f"{self.source.capitalize()} results, scale {self.grid.scale.title}, {seeds}"

    def test_perplexity(self, arm: str) -> list[float]:
        """One for each of `seeds`, in that order."""
        self._check_arm(arm)
        rows = self.perplexity
        return list(rows.perplexity[(rows.condition == arm) & (rows.split == "test")])

    def summary(self) -> pd.DataFrame:
        """Each arm's test perplexity: the geometric mean over seeds, and its 95% interval."""
        rows = [(arm, *geometric_interval(self.test_perplexity(arm))) for arm in self.arms]
        return pd.DataFrame(rows, columns=["condition", "perplexity", "low", "high"])

    def change(self, arm: str, baseline: str) -> Interval:
        """How much higher `arm`'s test perplexity is, in percent, paired by seed."""
        return percent_change(self.test_perplexity(arm), self.test_perplexity(baseline))

    def differences(self, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
        rows = [(arm, baseline, *self.change(arm, baseline)) for arm, baseline in pairs]
        return pd.DataFrame(rows, columns=["condition", "against", "change %", "low", "high"])

    def model(self, arm: str, seed: int = 0) -> Path:
        """The folder of a finetuned model. No model is stored, so it may be trained first."""
        self._check_arm(arm)
        return output_of(self.grid.finetuning_job(arm, seed))

    def fresh(self, table: str) -> pd.DataFrame:
        return self._rows(table, self.fresh_seeds, ["fresh"])

    def drift(self) -> pd.DataFrame:
        """Each fresh number beside the stored one from the same settings and seed."""
        keys, parts = ["condition", "seed", "step", "split"], []
        for table, column in _MEASURES.items():
            stored, fresh = (self._rows(table, self.fresh_seeds, [s]) for s in ("stored", "fresh"))
            if len(stored) and len(fresh):
                both = stored.rename(columns={column: "stored"})[[*keys, "stored"]].merge(
                    fresh.rename(columns={column: "fresh"})[[*keys, "fresh"]]
                )
                parts.append(both.assign(measure=f"{table} {column}" if table != column else table))
        columns = [*keys, "measure", "stored", "fresh"]
        drift = pd.concat(parts)[columns] if parts else pd.DataFrame(columns=columns)
        return drift.assign(**{"difference %": 100 * (drift.fresh / drift.stored - 1)})

    def _check_arm(self, arm: str) -> None:
        if arm not in self.arms:
            raise unknown_name("arm", arm, self.arms)

    def _judged(self, table: str) -> pd.DataFrame:
        sources = ["stored"] if self.judged_on_stored else ["fresh", "stored"]
        return self._rows(table, self.seeds, sources)

    def _rows(self, table: str, seeds: list[int], sources: list[str]) -> pd.DataFrame:
        rows = []
        for arm in self.arms:
            for seed in seeds:
                last = self.grid.finetuning_job(arm, seed)
                for job in filter(None, [last.parents.get("pretrained"), last]):
                    found = self.results.rows(job, table, sources)
                    rows += [{"condition": arm, "seed": seed, **row} for row in found]
        return pd.DataFrame(rows)


def far_accuracy(closing: Iterable[Mapping[Any, Any]]) -> float:
    """The percentage right beyond distance 1, pooled over rows of `closing`; NaN without any."""
    far = [row for row in closing if row["distance"] > 1]
    tokens = sum(row["tokens"] for row in far)
    return float(100 * sum(row["correct"] for row in far) / tokens) if tokens else math.nan


def compare(
    arms: Sequence[str | Encoding],
    scale: Scale,
    seeds: Sequence[int] | None = None,
    recompute: bool = False,
    stored_may_judge: bool = False,
) -> Comparison:
    """Pretrain, finetune and test every arm on every seed; see `results.gather`."""
    grid = Grid(scale, arms)

    def jobs(seed: int) -> list[Job]:
        return [grid.finetuning_job(arm, seed) for arm in grid.arms]

    return Comparison(
        grid, *gather(jobs, scale, scale.stored_seeds, seeds, recompute, stored_may_judge)
    )
