"""Ju et al.'s grid: for each arm and seed, a pretraining job and a finetuning job."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from treebias.core.errors import InputError, unknown_name
from treebias.core.settings import TRANSFERS, Architecture, Recipe
from treebias.core.shapes import Shapes
from treebias.data.corpora import wikipedia
from treebias.data.corpora.language import ENGLISH, language_of
from treebias.data.corpora.text import Text, load_text
from treebias.engine.jobs.deferred import Deferred, DeferredData
from treebias.engine.jobs.job import Data, Job, Row, training_needs
from treebias.presets.scales import Scale, settings_like, settings_of
from treebias.pretraining import work
from treebias.pretraining.arms import (
    ARMS,
    NO_PRETRAINING,
    Run,
    arms_by_name,
    name_is_taken,
    our_encodings,
)
from treebias.pretraining.control_shapes import HU_BUDGET, HU_DYCK, HU_IDS
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.learning_rates import rates_to_try
from treebias.pretraining.recipes import (
    architecture_of,
    finetuning_recipe,
    finetuning_settings,
    pretraining_recipe,
    pretraining_settings,
)
from treebias.pretraining.shape_rules import measure_shapes
from treebias.pretraining.structure import Structure, deferred_structure
from treebias.pretraining.text_data import TOKENIZING_SETTINGS, estimated_tokens, tokenizing_job
from treebias.pretraining.user_transfer import UserTransfer, find_transfer
from treebias.pretraining.yardsticks import fit_ngrams

PRETRAINING_SETTINGS = settings_of("pretraining")

_TRIAL_SEED = 0  # of `text_rate_trials`
_TYPICAL_ARM = {"constituency": "constituency", "dependency": "arc", "generator": "nested"}

# These say how much text a model reads, which trees it reads, and what all runs of a grid share.
_READING_SETTINGS = ("context", "text_share", "text_steps", "text_epochs", "text_batch")
_TREE_SETTINGS = (
    "constituency_treebank",
    "dependency_treebank",
    "wikipedia_words",
    "stanza_models",
)
_DATA_SETTINGS = (*TOKENIZING_SETTINGS, *_TREE_SETTINGS, "language")


class Grid:
    """A grid builds the jobs of one scale. Building a job downloads nothing and runs nothing.

    The grids that are derived from it share the corpora that it has read.
    """

    def __init__(self, scale: Scale, arms: Sequence[str | Encoding] = ARMS) -> None:
        self.scale = scale
        # Any other encoding is a user's, whatever its name.
        self.ours = our_encodings(lambda: self.with_arms(["constituency"]).shapes("constituency"))
        self.arms = arms_by_name(arms, self.ours)
        self._structures: dict[tuple[Encoding, int, int], Deferred[Structure]] = {}
        self._transfers: dict[object, UserTransfer] = {}

    # Other grids

    def with_arms(self, arms: Sequence[str | Encoding]) -> Self:
        """Give a grid that has these arms in place of the present ones."""
        grid = copy(self)
        grid.arms = arms_by_name(arms, self.ours)
        return grid

    def with_further_arms(self) -> Self:
        """Give a grid that also has the arms which this scale stores beside the paper's."""
        further = [arm for arm in self.scale.further_arms if arm not in self.arms]
        grid = copy(self)
        grid.arms = self.arms | arms_by_name(further, self.ours)
        return grid

    def varied(self, **settings: Any) -> Self:
        """Give a grid that has other settings of training, and the same data."""
        for name in settings:
            if name not in PRETRAINING_SETTINGS:
                raise unknown_name("setting", name, PRETRAINING_SETTINGS)
            if name in _DATA_SETTINGS:
                raise InputError(
                    f"{name} changes the data, which all the runs of a comparison share. "
                    "Set it for all of them, in `overrides`."
                )
        grid = copy(self)
        grid.text_job = self.text_job  # or each copy would read the text again
        grid.scale = self.scale.changed(**settings)
        return grid

    def of(self, run: Run) -> Self:
        """Give a grid that has the settings of a run, and has its arm among the others."""
        grid = self.varied(**run.changes)
        if run.arm not in [*self.arms, *self.arms.values()]:
            if run.name in self.arms:
                raise name_is_taken(run.name)
            grid.arms = self.arms | arms_by_name([run.arm], self.ours)
        return grid

    # Settings

    @property
    def architecture(self) -> Architecture:
        return architecture_of(self.scale)

    @property
    def pretraining(self) -> Recipe:
        return pretraining_recipe(self.scale)

    def finetuning(self, arm: str) -> Recipe:
        return finetuning_recipe(self.tuned(arm))

    def tuned(self, arm: str) -> Scale:
        """Give the settings that an arm is trained with: the scale's, and those of its search."""
        encoding, scale = self.arms[arm], self.scale
        if encoding is None:
            return scale.of_arm(arm)
        if encoding.treebank:
            scale = scale.changed(**{f"{encoding.source}_treebank": encoding.treebank})
        scale = scale.of_arm(self._searched_arm(encoding))
        if self._is_hu_dyck(arm):
            return self._as_hu_et_al(scale)
        return scale

    def _searched_arm(self, encoding: Encoding) -> str:
        """Name the arm whose tuned values an encoding takes.

        That is an arm with the same function, or else a typical one that reads the same source.
        """
        searched = {*ARMS, *(arm for arm, _, _ in self.scale.tuned)}
        for name, candidate in self.ours.items():
            if name in searched and candidate.shape is encoding.shape:
                return name
        return _TYPICAL_ARM[encoding.source]

    def _is_hu_dyck(self, arm: str) -> bool:
        return self.arms[arm] is self.ours[HU_DYCK]

    def _as_hu_et_al(self, scale: Scale) -> Scale:
        """Give a scale Hu et al.'s number of brackets, and their short and plain pretraining."""
        if scale.text_epochs:
            text_tokens = self._tokens_in(scale.text_epochs)
        else:
            text_tokens = scale.text_steps * scale.text_batch * scale.context
        steps = HU_BUDGET * text_tokens / (scale.structure_batch * scale.context)
        settings = {
            "structure_vocabulary": HU_IDS,
            "structure_steps": max(1, round(steps)),
            "structure_first_ids": 0,
            "structure_first_context": 0,
        }
        return scale.model_copy(update=settings)

    # Data

    def deferred_structure(self, arm: str) -> Deferred[Structure]:
        """Name the data that an arm is pretrained on, without reading them."""
        encoding = self.arms[arm]
        if encoding is None:
            raise InputError(
                f"The arm {arm!r} is not pretrained, so it has no shapes. Name another."
            )
        scale = self.tuned(arm)
        key = (encoding, scale.context, scale.structure_vocabulary)
        if key not in self._structures:
            self._structures[key] = deferred_structure(scale, encoding)
        return self._structures[key]

    def structure(self, arm: str) -> Structure:
        """Give the data that an arm is pretrained on, after downloading or parsing if need be."""
        return self.deferred_structure(arm).prepare()

    def shapes(self, arm: str) -> Shapes:
        """Give a sample of the shapes that an arm is pretrained on."""
        return self.structure(arm).sample

    @cached_property
    def text(self) -> Text:
        return load_text(self.scale.texts("text"))

    def foreign(self, arms: Sequence[str]) -> dict[str, str]:
        """Find where the text or these arms' treebanks are not known to be English.

        Each such setting, as a table shows it, is given with the language of its corpus.
        """
        encodings = filter(None, (self.arms[arm] for arm in arms))
        formalisms = sorted({encoding.source for encoding in encodings} - {"generator"})
        corpora = [(f"{name}_treebank", self.scale.treebank(name)) for name in formalisms]
        corpora += [("text", source) for source in self.scale.texts("text")]
        languages = {}
        for setting, source in corpora:
            language = language_of(source, self.scale.language)
            if language != ENGLISH:
                languages[self.scale.changes([setting])] = language
        return languages

    def _tokens_in(self, epochs: int) -> float:
        """Estimate how many tokens finetuning reads in so many epochs."""
        return epochs * estimated_tokens(self.text_job, self.scale) * self.scale.text_share

    # Jobs

    def jobs(self, run: Run, seed: int) -> list[Job]:
        """List the jobs behind a run's rows. The last one gives its finetuned model."""
        grid = self.of(run)
        jobs = [grid.yardstick_job(seed)]
        if grid.arms[run.name]:
            jobs.append(grid.shapes_job(run.name))
        return [*jobs, grid.finetuning_job(run.name, seed)]

    @cached_property
    def text_job(self) -> Job:
        return tokenizing_job(self.scale, lambda: self.text)

    def yardstick_job(self, seed: int) -> Job:
        """Build the job that fits the n-gram baselines on the tokens that this seed's arms read."""
        scale = self.scale
        relevant = [*TOKENIZING_SETTINGS, *_READING_SETTINGS, "validation_tokens"]
        return Job(
            kind="yardstick",
            version=1,
            function=fit_ngrams,
            settings={
                "context": scale.context,
                "blocks": scale.text_steps * scale.text_batch,
                "share": scale.text_share,
                "seed": seed,
                "validation_tokens": scale.validation_tokens,
            },
            parents={"text": self.text_job},
            labels={"seed": seed, "changes": scale.changes(relevant)},
            scale=scale,
            memory=5e8 + 50 * estimated_tokens(self.text_job, scale),
        )

    def shapes_job(self, arm: str) -> Job:
        """Build the job that measures how well simple rules predict an arm's shapes."""
        scale = self.tuned(arm)
        relevant = self._relevant_settings(arm) & {
            "context",
            "structure_vocabulary",
            *_TREE_SETTINGS,
        }
        return Job(
            kind="shapes",
            version=1,
            function=measure_shapes,
            settings={"context": scale.context, "vocabulary": scale.structure_vocabulary},
            data=DeferredData(structure=self.deferred_structure(arm)),
            labels={"condition": arm, "changes": self.scale.changes(relevant)},
            has_user_input=self._is_users(arm),
            scale=scale,
            memory=5e8,
        )

    def pretraining_job(self, arm: str, seed: int) -> Job:
        scale = self.tuned(arm)
        irrelevant = set(settings_like("text*", "transfer"))
        if self._is_hu_dyck(arm):  # its length is a share of the text that finetuning reads
            irrelevant -= {"text", *_READING_SETTINGS}
        recipe = pretraining_recipe(scale)
        return Job(
            kind="pretrain",
            version=1,
            function=work.pretrain,
            settings=pretraining_settings(scale, seed),
            data=DeferredData(structure=self.deferred_structure(arm)),
            labels=self._labels(arm, seed, irrelevant),
            has_user_input=self._is_users(arm),
            scale=scale,
            **training_needs(architecture_of(scale), recipe, scale.structure_vocabulary),
        )

    def finetuning_job(self, arm: str, seed: int) -> Job:
        return self._finetuning_job(arm, seed, self.scale.text_epochs)

    def task_model_job(self, arm: str, seed: int) -> Job:
        """Build the job whose model Table 1 scores. The paper finetunes it for fewer epochs."""
        epochs = self.scale.task_epochs
        if epochs in (0, self.scale.text_epochs):
            return self.finetuning_job(arm, seed)
        return self._finetuning_job(arm, seed, epochs).changed(f"{epochs} epochs")

    def trial_job(self, arm: str, seed: int, **settings: Any) -> Job:
        """Build a finetuning job with these settings. As one try of a search, it may diverge."""
        job = self.varied(text_rate_trials=1, **settings).finetuning_job(arm, seed)
        return replace(job, may_diverge=True)

    def rate_trials(self, arm: str, seed: int, count: int, **settings: Any) -> dict[float, Job]:
        """Build a trial for each of `count` learning rates around the scale's `text_rate`."""
        rates = rates_to_try(self.scale.text_rate, count)
        return {rate: self.trial_job(arm, seed, text_rate=rate, **settings) for rate in rates}

    def _finetuning_job(self, arm: str, seed: int, epochs: int) -> Job:
        scale = self.tuned(arm)
        if scale.transfer in ("all", "shuffled"):
            initialisation = scale.initialisation
        else:  # what is not transferred starts as in the model without pretraining
            initialisation = self.scale.of_arm(NO_PRETRAINING).initialisation
        recipe = finetuning_recipe(scale)
        settings = finetuning_settings(scale, recipe, seed, initialisation)
        if epochs:  # the steps are known only once the text is tokenized, so here they are a guess
            settings |= {"recipe": replace(recipe, steps=0), "epochs": epochs}
            steps = self._tokens_in(epochs) / recipe.batch / scale.context
            recipe = replace(recipe, steps=int(steps))

        parents = {"text": self.text_job}
        data: dict[str, Data] = {}
        if self.arms[arm]:
            parents["pretrained"] = self.pretraining_job(arm, seed)
            if scale.transfer not in TRANSFERS:
                data["transfer"] = self._user_transfer(scale)
            elif scale.transfer != "all":
                settings["transfer"] = scale.transfer
        searches = scale.text_rate_trials > 1
        if searches:
            trials = self.rate_trials(arm, _TRIAL_SEED, scale.text_rate_trials)
            parents |= {f"trial {rate}": trial for rate, trial in trials.items()}
        return Job(
            kind="finetune",
            version=1,
            function=work.finetune_at_best_rate if searches else work.finetune,
            settings=settings,
            data=data,
            parents=parents,
            labels=self._labels(arm, seed),
            has_user_input="transfer" in data,
            scale=scale,
            **training_needs(architecture_of(scale), recipe, scale.text_vocabulary),
        )

    def _user_transfer(self, scale: Scale) -> UserTransfer:
        """Wrap a user's transfer function once for all seeds and arms, since its digest is slow."""
        arguments = (find_transfer(scale.transfer), architecture_of(scale), scale.text_vocabulary)
        return self._transfers.setdefault(arguments, UserTransfer(*arguments))

    def _is_users(self, arm: str) -> bool:
        return self.arms[arm] not in self.ours.values()

    def _labels(self, arm: str, seed: int, irrelevant: Iterable[str] = ()) -> Row:
        """Label a job. Its `changes` name only the settings that can affect its result."""
        changes = self.scale.changes(self._relevant_settings(arm).difference(irrelevant))
        return {"condition": arm, "seed": seed, "changes": changes}

    def _relevant_settings(self, arm: str) -> set[str]:
        """Name the settings that can affect an arm's finetuned model."""
        encoding = self.arms[arm]
        irrelevant = ["task", "glue"]  # these are the first letters of settings' names
        if encoding is None:
            irrelevant += ["structure", "transfer"]
        reads_wikipedia = False
        for formalism in ("constituency", "dependency"):
            if encoding and encoding.source == formalism and encoding.treebank is None:
                reads_wikipedia = self.scale.treebank(formalism) == wikipedia.NAME
            else:
                irrelevant.append(formalism)
        if not reads_wikipedia:
            irrelevant += ["wikipedia", "stanza"]
        return {name for name in PRETRAINING_SETTINGS if not name.startswith(tuple(irrelevant))}
