"""The pretraining comparison: a grid's results, stored or fresh, as tidy tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from treebias.errors import unknown_name
from treebias.jobs.job import Job, Row
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.grid import Grid, output_of
from treebias.study.intervals import Interval, geometric_interval, percent_change
from treebias.study.results import Results, drift_table, sources_of
from treebias.study.scales import Scale
from treebias.study.study import Study
from treebias.values import whole_number

_COLUMNS = {
    "perplexity": ("step", "split", "perplexity"),
    "structure": ("step", "split", "loss", "bound"),
    "closing": ("distance", "tokens", "correct", "copied"),
    "rates": ("rate", "perplexity", "chosen"),
}
# What `drift` compares: a table, its column, and the name of that measure.
_MEASURES = [("perplexity", "perplexity", "perplexity"), ("structure", "loss", "structure loss")]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Its tables cover `seeds`, and their `source` column says where each row comes from."""

    grid: Grid
    study: Study

    def __repr__(self) -> str:
        return f"{self.basis}\n{self.summary().round(1).to_string(index=False)}"

    @property
    def arms(self) -> list[str]:
        return list(self.grid.arms)

    @property
    def seeds(self) -> list[int]:
        return self.study.seeds

    @property
    def fresh_seeds(self) -> list[int]:
        return self.study.fresh_seeds

    @property
    def results(self) -> Results:
        return self.study.results

    @property
    def perplexity(self) -> pd.DataFrame:
        return self._judged("perplexity")

    @property
    def structure(self) -> pd.DataFrame:
        return self._judged("structure")

    @property
    def closing(self) -> pd.DataFrame:
        return self._judged("closing")

    @property
    def rates(self) -> pd.DataFrame:
        """Those that were tried for finetuning, if any. All seeds share them."""
        rows = self._judged("rates")
        return rows[rows.seed == self.seeds[0]].drop(columns="seed")

    @property
    def source(self) -> str:
        return sources_of(self.perplexity)

    @property
    def basis(self) -> str:
        return self.study.basis("perplexity")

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
        return output_of(self.grid.finetuning_job(arm, whole_number("seed", seed, least=0)))

    def fresh(self, table: str) -> pd.DataFrame:
        fresh = partial(self.results.rows, sources=["fresh"])
        return self._table(table, self.fresh_seeds, fresh)

    def drift(self) -> pd.DataFrame:
        """Each fresh number beside the stored one from the same settings and seed."""
        return drift_table(
            (arm, seed, stored["step"], stored["split"], name, stored[column], fresh[column])
            for table, column, name in _MEASURES
            for arm, seed, job in self._jobs(self.fresh_seeds)
            for stored, fresh in self.results.twins(job, table)
        )

    def _check_arm(self, arm: str) -> None:
        if arm not in self.arms:
            raise unknown_name("arm", arm, self.arms)

    def _judged(self, table: str) -> pd.DataFrame:
        return self._table(table, self.seeds, self.study.rows)

    def _table(
        self, table: str, seeds: list[int], rows_of: Callable[[Job, str], list[Row]]
    ) -> pd.DataFrame:
        rows = [
            {"condition": arm, "seed": seed, **row}
            for arm, seed, job in self._jobs(seeds)
            for row in rows_of(job, table)
        ]
        return pd.DataFrame(rows, columns=["condition", "seed", *_COLUMNS[table], "source"])

    def _jobs(self, seeds: list[int]) -> Iterator[tuple[str, int, Job]]:
        """Each arm's pretraining and finetuning, without the trials of rates."""
        for arm in self.arms:
            for seed in seeds:
                last = self.grid.finetuning_job(arm, seed)
                for job in filter(None, [last.parents.get("pretrained"), last]):
                    yield arm, seed, job


def compare(
    arms: Sequence[str | Encoding],
    scale: Scale,
    seeds: Sequence[int] | None = None,
    recompute: bool = False,
    stored_may_judge: bool = False,
) -> Comparison:
    """Pretrain, finetune and test every arm on every seed; see `Study.of`."""
    grid = Grid(scale, arms)

    def jobs(seed: int) -> list[Job]:
        return [grid.finetuning_job(arm, seed) for arm in grid.arms]

    study = Study.of(
        jobs, scale, scale.stored_seeds, seeds, recompute, stored_may_judge=stored_may_judge
    )
    return Comparison(grid, study)
