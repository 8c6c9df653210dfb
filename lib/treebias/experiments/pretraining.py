"""Ju et al.'s grid: for each arm and seed, a pretraining job and a finetuning job."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from treebias.corpora.splits import Split
from treebias.corpora.text import load_text
from treebias.corpora.treebanks import split_treebank
from treebias.encoding import ENCODINGS, Encoding, find_encoding
from treebias.encoding.stream import Structure
from treebias.errors import InputError, unknown_name
from treebias.experiments.scales import PRETRAINING_SETTINGS, Scale
from treebias.jobs.job import Job, Row
from treebias.jobs.scheduler import run_jobs
from treebias.jobs.paths import jobs_dir
from treebias.jobs.seeds import random_for
from treebias.jobs.workspace import Workspace
from treebias.training.settings import Recipe, rough_seconds
from treebias.trees import Formalism, Sentence

NO_PRETRAINING = "none"
ARMS = (NO_PRETRAINING, *ENCODINGS)

_WORK = "treebias.experiments.pretraining_jobs"
_HELD_OUT_TOKENS = 2**15  # of a generator's lines, for validation and again for test


class Grid:
    """The jobs of one scale. Building them reads the corpora, and trains nothing."""

    def __init__(self, scale: Scale, arms: Sequence[str | Encoding] = ARMS) -> None:
        self.scale = scale
        found = [_find_arm(arm) for arm in arms]
        self.arms = dict(found)
        if len(self.arms) < len(found):
            raise InputError(f"every arm needs a name of its own: {[name for name, _ in found]}")
        self._trees: dict[Formalism, dict[Split, list[Sentence]]] = {}
        self._structures: dict[str, Structure] = {}

    def structure(self, arm: str) -> Structure:
        if arm not in self._structures:
            encoding = self.arms[arm]
            if encoding is None:
                raise InputError(f"the arm {arm!r} is not pretrained")
            self._structures[arm] = self._encode(encoding)
        return self._structures[arm]

    def epochs(self, arm: str) -> float | None:
        """How often pretraining passes over the arm's shapes; None if they are always fresh."""
        shapes, scale = self.structure(arm).splits.get("train"), self.scale
        tokens = scale.structure_steps * scale.structure_batch * scale.context
        return None if shapes is None else tokens / shapes.tokens

    @cached_property
    def text_job(self) -> Job:
        text = load_text(self.scale.text)
        if text.words("train") < self.scale.context:
            raise InputError(f"{', '.join(self.scale.text)}: too little text to fill one block")
        return Job(
            kind="text",
            version=1,
            function=f"{_WORK}:prepare_text",
            settings={"vocabulary": self.scale.text_vocabulary},
            data={"text": text},
            labels={"changes": self.scale.changes(["text", "text_vocabulary"])},
            cost=8 + sum(map(len, text.paragraphs["train"])) / 1e6,
        )

    def pretraining_job(self, arm: str, seed: int) -> Job:
        recipe, vocabulary = self.scale.pretraining, self.scale.structure_vocabulary
        return Job(
            kind="pretrain",
            version=1,
            function=f"{_WORK}:pretrain",
            settings=self._settings(recipe, seed) | {"vocabulary": vocabulary},
            data={"structure": self.structure(arm)},
            labels=self._labels(arm, seed, "text"),
            cost=rough_seconds(self.scale.architecture, recipe, vocabulary),
        )

    def finetuning_job(self, arm: str, seed: int) -> Job:
        parents = {"text": self.text_job}
        if self.arms[arm]:
            parents["pretrained"] = self.pretraining_job(arm, seed)
        return Job(
            kind="finetune",
            version=1,
            function=f"{_WORK}:finetune",
            settings=self._settings(self.scale.finetuning, seed),
            parents=parents,
            labels=self._labels(arm, seed),
            cost=rough_seconds(
                self.scale.architecture, self.scale.finetuning, self.scale.text_vocabulary
            ),
        )

    def _encode(self, encoding: Encoding) -> Structure:
        scale, distinct = self.scale, encoding.ids == "distinct"
        vocabulary = scale.structure_vocabulary
        if encoding.source == "generator":
            lines = max(1, _HELD_OUT_TOKENS // scale.context)
            held_out = {
                split: encoding.generate(lines, scale.context, random_for(0, split), vocabulary)
                for split in ("validation", "test")
            }
            return Structure(held_out, distinct, encoding)
        treebank = getattr(scale, f"{encoding.source}_treebank")
        if encoding.source not in self._trees:
            self._trees[encoding.source] = split_treebank(treebank, encoding.source)
        trees = self._trees[encoding.source]
        splits = {str(split): encoding.encode(trees[split], vocabulary) for split in trees}
        for split, shapes in splits.items():
            if shapes.tokens < 2:
                raise InputError(f"{treebank}: its {split} part gives no {encoding.name} tokens")
        return Structure(splits, distinct)

    def _settings(self, recipe: Recipe, seed: int) -> dict[str, object]:
        return {
            "architecture": self.scale.architecture,
            "recipe": recipe,
            "validation_tokens": self.scale.validation_tokens,
            "seed": seed,
        }

    def _labels(self, arm: str, seed: int, *unused: str) -> Row:
        """`changes` names only settings that bear on the job, so a main result is never marked."""
        encoding = self.arms[arm]
        source = encoding.source if encoding else None
        unused += ("task", "glue", *{"constituency", "dependency"} - {source})
        unused += () if encoding else ("structure",)
        bearing = [name for name in PRETRAINING_SETTINGS if not name.startswith(unused)]
        return {"condition": arm, "seed": seed, "changes": self.scale.changes(bearing)}


def output_of(job: Job) -> Path:
    """The folder with a job's files, such as a model. Runs the job first if need be."""
    run_jobs([job])
    return Workspace(jobs_dir(), job).output


def _find_arm(arm: str | Encoding) -> tuple[str, Encoding | None]:
    if arm == NO_PRETRAINING:
        return NO_PRETRAINING, None
    if not isinstance(arm, Encoding):
        if not isinstance(arm, str) or (arm not in ARMS and ":" not in arm):
            raise unknown_name("arm", arm, ARMS)
        arm = find_encoding(arm)
    return arm.name, arm
