"""A dry run's supply of data: what is here, and stand-ins of about the right size for the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from treebias.branching.grid import Extraction, ModelGrid
from treebias.branching.languages import Language
from treebias.corpora import blimp, wikipedia
from treebias.corpora.catalogue import CATALOGUE, Corpus
from treebias.corpora.fetch import is_cached
from treebias.corpora.locate import TreebankSource, locate
from treebias.corpora.releases import RELEASES
from treebias.corpora.splits import SPLITS, Split
from treebias.corpora.text import WIKIPEDIA_LINES, load_text
from treebias.corpora.treebanks import treebank_parts
from treebias.errors import InputError
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.task_data import load_task
from treebias.evaluation.tasks import TaskData
from treebias.jobs.job import Job
from treebias.jobs.scheduler import workspaces
from treebias.parsing.corpus import is_wikipedia_parsed, wikipedia_jobs
from treebias.parsing.models import MEGABYTES, has_models
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.grid import Grid
from treebias.pretraining.structure import JOB_BYTES, encoding_job, encoding_jobs, treebank_of
from treebias.run.supply import Supply
from treebias.study.scales import Scale
from treebias.training.model_source import tokenizer_file
from treebias.trees import Sentence, parse_tree

_TREE = parse_tree(f"(S {'(NN word) ' * 25})")
_TASKS = RELEASES["babylm-eval"]
_DOWNLOADED = "The run downloads these. `treebias data NAME` does so beforehand."
_BYTES_PER_WORD = 20  # in either kind of tree, of what passes the filter
_WORDS_PER_LINE = 30  # in Wikipedia


class Missing(NamedTuple):
    megabytes: float  # on disk
    remedy: str


@dataclass(frozen=True)
class _Absent:
    """No finished job has its digest."""

    digest: str
    size: float = 0

    def __len__(self) -> int:
        return int(self.size)

    def words(self, split: Split) -> int:
        return int(self.size if split == "train" else self.size / 10)


class _AbsentTask(TaskData):
    @cached_property
    def digest(self) -> str:
        return f"absent {self.task}"

    @cached_property
    def characters(self) -> int:
        return self.total * (600 if self.task in GLUE_TASKS else 100)


class StandIns(Supply):
    """Downloads and parses nothing. It notes what is `missing`, and the jobs `preparing` trees."""

    def __init__(self) -> None:
        super().__init__()
        self.missing: dict[str, Missing] = {}
        self.preparing: dict[str, Job] = {}
        self._will_fetch_tasks = False

    def grid(self, scale: Scale) -> Grid:
        return self.once(_Grid, scale, self)

    def model_grid(
        self, scale: Scale, treebank: TreebankSource, extraction: Extraction
    ) -> ModelGrid:
        return self.once(_ModelGrid, scale, treebank, extraction, self)

    def language(self, name: str, source: TreebankSource) -> Language:
        if self.has(source, "constituency", "dependency"):
            return super().language(name, source)
        gold: Any = _Absent(f"absent {source}", 3000)
        return Language(name, source, "", gold, gold)

    def task(self, task: str, folder: Path | None, sample: int) -> TaskData | str:
        found = self.once(load_task, task, folder, sample, False)
        if isinstance(found, TaskData):
            return found
        if task == "blimp":
            if self.has(task, "task"):
                return super().task(task, folder, sample)
            return _AbsentTask(task, [], len(blimp.FILES) * min(sample, 1000), 0)
        if self._will_fetch_tasks and task != "ewok_filtered":
            return _AbsentTask(task, [], min(sample, 10_000), 0)
        self.missing[task] = Missing(0, f"Not run. {found}")
        return found

    def fetch_tasks(self) -> None:
        self._will_fetch_tasks = not self.has(_TASKS.name)

    def has(self, source: TreebankSource, *kinds: str) -> bool:
        if isinstance(source, str) and (release := RELEASES.get(source)):
            if not release.here():
                self._fetched(source, release.megabytes)
            return bool(release.here())
        if isinstance(source, Mapping) or not isinstance(corpus := locate(source, *kinds), Corpus):
            return True
        if not (is_here := is_cached(corpus.package)):
            is_named = any(
                c.package == corpus.package for n, c in CATALOGUE.items() if n in self.missing
            )
            if not is_named:  # several corpora can come in one download
                self._fetched(corpus.name, corpus.package.megabytes)
        return is_here

    def text(self, sources: Sequence[str]) -> Any:
        words = {s: _words(s) for s in sources if not self._has_text(s)}
        return _Absent(f"absent {sources}", sum(words.values())) if words else load_text(sources)

    def has_trees(self, scale: Scale, formalism: str) -> bool:
        if (treebank := scale.treebank(formalism)) != wikipedia.NAME:
            return self.has(treebank, formalism)
        if is_wikipedia_parsed(scale.wikipedia_words, scale.stanza_folder):
            return True
        self._has_wikipedia(scale.wikipedia_words)
        if not has_models(scale.stanza_folder):
            self._fetched("stanza", MEGABYTES)
        jobs = wikipedia_jobs(scale.wikipedia_words, scale.stanza_folder)
        self.preparing |= {job.key: job for job in jobs}
        return False

    def _has_text(self, source: str) -> bool:
        return (
            self._has_wikipedia(_words(source))
            if source == wikipedia.NAME
            else self.has(source, "text")
        )

    def _has_wikipedia(self, words: float) -> bool:
        lacking = math.ceil(words / wikipedia.WORDS_PER_FILE) - len(wikipedia.files_here())
        if lacking > 0:
            known = self.missing.get(wikipedia.NAME, Missing(0, "")).megabytes
            megabytes = max(known, lacking * wikipedia.MEGABYTES_PER_FILE)
            self._fetched(wikipedia.NAME, megabytes)
        return lacking <= 0

    def _fetched(self, name: str, megabytes: float) -> None:
        self.missing[name] = Missing(megabytes, _DOWNLOADED)


class _Grid(Grid):
    def __init__(self, scale: Scale, supply: StandIns) -> None:
        super().__init__(scale)
        self.supply = supply

    @cached_property
    def text(self) -> Any:
        return self.supply.text(self.scale.text)

    @cached_property
    def tokenizer(self) -> Any:
        if (name := self.scale.text_tokenizer) == "learned" or Path(name).expanduser().exists():
            return super().tokenizer
        try:
            return tokenizer_file(name, fetches=False)
        except InputError:
            self.supply.missing[f"{name}'s tokenizer"] = Missing(2, "The run downloads it.")
            return _Absent(f"absent {name}", 1)

    def load_structure(self, encoding: Encoding) -> Any:
        if encoding.source == "generator":
            return super().load_structure(encoding)
        jobs, scale = [], self.scale
        if is_here := self.supply.has_trees(scale, encoding.source):
            part = treebank_parts(treebank_of(scale, encoding), encoding.source)["train"]
            jobs = encoding_jobs(part, encoding, scale.structure_vocabulary)
        elif getattr(scale, f"{encoding.source}_treebank") == wikipedia.NAME:
            parts = range(0, _BYTES_PER_WORD * scale.wikipedia_words, JOB_BYTES)
            jobs = [encoding_job(encoding, 0, _Absent(f"absent {n}"), JOB_BYTES) for n in parts]
        self.supply.preparing |= {job.key: job for job in jobs}
        if is_here and all(space.record() for space in workspaces(jobs)):
            return super().load_structure(encoding)
        return _Absent(f"absent {encoding.name}")


class _ModelGrid(ModelGrid):
    def __init__(
        self, scale: Scale, treebank: TreebankSource, extraction: Extraction, supply: StandIns
    ) -> None:
        super().__init__(scale, treebank, extraction)
        self.supply = supply

    @cached_property
    def splits(self) -> dict[Split, list[Sentence]]:
        if self.supply.has(self.treebank, "constituency", "dependency"):
            return super().splits
        return {split: [_TREE] * 400 for split in SPLITS}

    @cached_property
    def text(self) -> Any:
        return self.supply.text(self.scale.lm_text)


def _words(source: str) -> float:
    if source == wikipedia.NAME:
        return WIKIPEDIA_LINES * _WORDS_PER_LINE
    return 1e8 if source.endswith("100m") else 1e7 if source in RELEASES else 1e6
