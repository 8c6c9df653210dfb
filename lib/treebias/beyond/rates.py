"""The search for finetuning rates, and a check on whether it stopped too soon."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from treebias.jobs.job import Job
from treebias.pretraining.grid import Grid, last_validation
from treebias.pretraining.questions import Claim, Question, Run, models_of
from treebias.study.study import Study


def rate_jobs(grid: Grid, questions: Iterable[Question]) -> dict[Run, dict[float, Job]]:
    """Each model's trials, and last one at twice the highest rate, which is never chosen."""
    rates = [*grid.scale.text_rates, 2 * grid.scale.text_rates[-1]]
    return {
        run: {rate: grid.varied(**run.changes).trial_job(run.arm, rate) for rate in rates}
        for run in models_of(questions)
    }


@dataclass(frozen=True)
class Rates:
    jobs: Mapping[Run, Mapping[float, Job]]
    study: Study

    @classmethod
    def of(cls, grid: Grid, questions: Mapping[str, Question], recompute: bool) -> "Rates":
        jobs = rate_jobs(grid, questions.values())
        every = [job for own in jobs.values() for job in own.values()]
        return cls(jobs, Study.once(every, grid.scale, recompute))

    @cached_property
    def curves(self) -> dict[Run, dict[float, float]]:
        """The last validation perplexity at each rate."""
        return {
            run: {rate: last_validation(self.study.rows(own[rate], "perplexity")) for rate in own}
            for run, own in self.jobs.items()
        }

    def chosen(self, run: Run) -> float:
        return min(self.study.scale.text_rates, key=self.curves[run].__getitem__)

    def missed(self, run: Run) -> float:
        """By how many percent the further rate beats the chosen one; 0 if it does not."""
        return 100 * (1 - min(self.curves[run].values()) / self.curves[run][self.chosen(run)])

    def turns(self, claim: Claim) -> bool:
        """Whether the other model would win on this seed, were the further rate allowed."""
        pair = claim.run, claim.baseline
        run, baseline = (self.curves[own][self.chosen(own)] for own in pair)
        best_run, best_baseline = (min(self.curves[own].values()) for own in pair)
        return (run < baseline) != (best_run < best_baseline)
