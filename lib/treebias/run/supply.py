"""The data that a run's jobs are built from, each part read once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from treebias.branching.grid import Extraction, ModelGrid
from treebias.branching.languages import Language
from treebias.corpora.locate import TreebankSource
from treebias.corpora.releases import RELEASES
from treebias.errors import InputError, JobError
from treebias.evaluation.task_data import load_task
from treebias.evaluation.tasks import TaskData
from treebias.jobs.messages import note
from treebias.pretraining.grid import Grid
from treebias.study.scales import Scale

T = TypeVar("T")


class Supply:
    """Fetches and parses whatever is missing."""

    def __init__(self) -> None:
        self._made: dict[object, Any] = {}
        self.failures: dict[object, JobError] = {}  # of the jobs that parse and encode, by treebank

    def grid(self, scale: Scale) -> Grid:
        return self.once(Grid, scale)

    def ready_arms(self, grid: Grid, arms: Sequence[str]) -> list[str]:
        """Those whose shapes could be made, so that the failure of others does not hold them up."""
        ready = []
        for arm in arms:
            encoding = grid.arms[arm]
            treebank = getattr(grid.scale, f"{encoding and encoding.source}_treebank", None)
            try:
                if treebank not in self.failures:
                    if encoding:
                        grid.structure(arm)
                    ready.append(arm)
            except JobError as error:
                self.failures[treebank] = error
        return ready

    def model_grid(
        self, scale: Scale, treebank: TreebankSource, extraction: Extraction
    ) -> ModelGrid:
        return self.once(ModelGrid, scale, treebank, extraction)

    def language(self, name: str, source: TreebankSource) -> Language:
        return self.once(Language.load, name, source)

    def task(self, task: str, folder: Path | None, sample: int) -> TaskData | str:
        return self.once(load_task, task, folder, sample)

    def fetch_tasks(self) -> None:
        """A failure costs only their columns of Table 1."""
        try:
            RELEASES["babylm-eval"].fetch()
        except InputError as error:
            note(str(error))

    def once(self, make: Callable[..., T], *arguments: Any) -> T:
        """`make(*arguments)`, which is called only the first time."""
        if (key := (make, repr(arguments))) not in self._made:
            self._made[key] = make(*arguments)
        made: T = self._made[key]
        return made
