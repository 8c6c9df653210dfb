"""Ju et al.'s grid: for each arm and seed, a pretraining job and a finetuning job."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from treebias.core.errors import InputError, unknown_name
from treebias.core.settings import RECIPES, TRANSFERS, Architecture, Recipe, RotaryArchitecture
from treebias.core.shapes import Shapes
from treebias.data.corpora import wikipedia
from treebias.data.corpora.language import ENGLISH, language_of
from treebias.data.corpora.text import Text, expected_words, load_text
from treebias.data.models.source import tokenizer_file
from treebias.engine.jobs.job import Data, Job, Row, training_needs
from treebias.engine.study.missing import is_dry, lacks, or_absent, require
from treebias.presets.scales import Scale, settings_like, settings_of
from treebias.pretraining.arms import (
    ARMS,
    NO_PRETRAINING,
    OUR_ENCODINGS,
    Run,
    find_encoding,
    is_address,
    not_an_arm,
)
from treebias.pretraining.control_shapes import HU_BUDGET, HU_DYCK, HU_IDS, Bigrams
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.structure import Structure, load_structure
from treebias.pretraining.user_transfer import UserTransfer, find_transfer

PRETRAINING_SETTINGS = settings_of("pretraining")

_WORK = "treebias.pretraining.work"
_TRIAL_SEED = 0  # of `text_rate_trials`
_BY_SOURCE = {"constituency": "constituency", "dependency": "arc", "generator": "nested"}
_TOKENS_PER_WORD = 1.6  # for estimates
_OF_TEXT = ("text_tokenizer", "text_vocabulary", "text_separator")
_OF_READING = ("context", "text_share", "text_steps", "text_epochs", "text_batch")
_OF_SHAPES = ("constituency_treebank", "dependency_treebank", "wikipedia_words", "stanza_models")
_OF_DATA = (*_OF_TEXT, *_OF_SHAPES, "text", "language")


class Grid:
    """The jobs of one scale. Building them reads the corpora, and trains nothing."""

    def __init__(self, scale: Scale, arms: Sequence[str | Encoding] = ARMS) -> None:
        self.scale = scale
        bigrams = Bigrams(lambda: self.with_arms(["constituency"]).shapes("constituency"))
        # Any other encoding is a user's, whatever its name.
        self.ours = OUR_ENCODINGS | {"bigram": Encoding("bigram", "constituency", bigrams)}
        self.arms = self._by_name(arms)
        self._structures: dict[tuple[Encoding, int, int], Structure] = {}
        self._transfers: dict[object, UserTransfer] = {}

    def _by_name(self, arms: Sequence[str | Encoding]) -> dict[str, Encoding | None]:
        found: dict[str, Encoding | None] = {}
        for encoding in map(self._encoding, arms):
            name = encoding.name if encoding else NO_PRETRAINING
            if name in found:
                raise _two_of_a_name(name)
            found[name] = encoding
        return found

    def _encoding(self, arm: str | Encoding) -> Encoding | None:
        if isinstance(arm, Encoding):
            return arm
        if not isinstance(arm, str):
            raise not_an_arm(arm)
        if arm == NO_PRETRAINING or arm in self.ours:
            return self.ours.get(arm)
        if not is_address(arm):
            raise unknown_name("arm", arm, [NO_PRETRAINING, *self.ours])
        return find_encoding(arm)

    def with_arms(self, arms: Sequence[str | Encoding]) -> Self:
        """With these arms in place of its own. What was read already is shared."""
        other = copy(self)
        other.arms = self._by_name(arms)
        return other

    def with_further_arms(self) -> Self:
        """With the arms too that this scale stores beside the paper's, such as `copying`."""
        other = copy(self)
        further = [arm for arm in self.scale.further_arms if arm not in self.arms]
        other.arms = self.arms | self._by_name(further)
        return other

    def varied(self, **settings: Any) -> Self:
        """With other settings of training. What was read already is shared."""
        for name in settings:
            if name not in PRETRAINING_SETTINGS:
                raise unknown_name("setting", name, PRETRAINING_SETTINGS)
            if name in _OF_DATA:
                raise InputError(f"{name} changes the data, which runs share: put it in overrides")
        _ = self.text_job  # before the copy, or each copy would read the text again
        varied = copy(self)
        varied.scale = self.scale.changed(**settings)
        return varied

    def of(self, run: Run) -> Self:
        """With that run's settings, and with its arm among the others."""
        grid = self.varied(**run.changes)
        if run.arm not in [*self.arms, *self.arms.values()]:
            if run.name in self.arms:
                raise _two_of_a_name(run.name)
            grid.arms = self.arms | self._by_name([run.arm])
        return grid

    def structure(self, arm: str) -> Structure:
        if (encoding := self.arms[arm]) is None:
            raise InputError(f"the arm {arm!r} is not pretrained")
        scale = self.tuned(arm)
        key = (encoding, scale.context, scale.structure_vocabulary)
        if key not in self._structures:
            self._structures[key] = load_structure(scale, encoding)
        return self._structures[key]

    @property
    def architecture(self) -> Architecture:
        return _architecture(self.scale)

    @property
    def pretraining(self) -> Recipe:
        return _pretraining(self.scale)

    def finetuning(self, arm: str) -> Recipe:
        return _finetuning(self.tuned(arm))

    def tuned(self, arm: str) -> Scale:
        """Give the settings that an arm is trained with: the scale's, and those of its search."""
        if (encoding := self.arms[arm]) is None:
            return self.scale.of_arm(arm)
        scale = self.scale
        if encoding.treebank:
            scale = scale.changed(**{f"{encoding.source}_treebank": encoding.treebank})
        scale = scale.of_arm(self._searched_for(encoding))
        return self._as_hu_et_al(scale) if encoding is self.ours[HU_DYCK] else scale

    def _searched_for(self, encoding: Encoding) -> str:
        """An arm that had no search takes the values of one with its function, or its source."""
        searched = {*ARMS, *(arm for arm, _, _ in self.scale.tuned)}
        for name, ours in self.ours.items():
            if name in searched and ours.shape is encoding.shape:
                return name
        return _BY_SOURCE[encoding.source]

    def _as_hu_et_al(self, scale: Scale) -> Scale:
        """Their number of brackets and their short, plain pretraining belong to their arm."""
        if scale.text_epochs:
            text_tokens = self._tokens_in(scale.text_epochs)
        else:
            text_tokens = scale.text_steps * scale.text_batch * scale.context
        steps = HU_BUDGET * text_tokens / (scale.structure_batch * scale.context)
        theirs = {"structure_vocabulary": HU_IDS, "structure_steps": max(1, round(steps))}
        theirs |= {"structure_first_ids": 0, "structure_first_context": 0}
        return scale.model_copy(update=theirs)

    def text_rates(self, trials: int) -> list[float]:
        """Each twice the one before, with `text_rate` in the middle."""
        return [self.scale.text_rate * 2.0 ** (n - (trials - 1) // 2) for n in range(trials)]

    def shapes(self, arm: str) -> Shapes:
        """A treebank's training shapes, or their first shard; a generator's validation lines."""
        train, splits = self.structure(arm).train, self.structure(arm).splits
        return splits["validation"] if isinstance(train, Encoding) else train.shard(0)

    def foreign(self, arms: Sequence[str]) -> dict[str, str]:
        """Find where the text or these arms' treebanks are not known to be English.

        Each such setting, as a table shows it, is given with the language of its corpus.
        """
        encodings = filter(None, (self.arms[arm] for arm in arms))
        formalisms = sorted({encoding.source for encoding in encodings} - {"generator"})
        corpora = [(f"{name}_treebank", self.scale.treebank(name)) for name in formalisms]
        corpora += [("text", source) for source in self.scale.texts("text")]
        found = {}
        for setting, source in corpora:
            if (language := language_of(source, self.scale.language)) != ENGLISH:
                found[self.scale.changes([setting])] = language
        return found

    @cached_property
    def text(self) -> Text:
        require(*self.scale.texts("text"))
        return load_text(self.scale.texts("text"))

    @cached_property
    def tokenizer(self) -> Data | None:
        """None if it is to be learned from the text."""
        name = self.scale.text_tokenizer
        if name == "learned":
            return None
        try:
            return tokenizer_file(name, fetches=not is_dry())
        except InputError:
            if is_dry() and not Path(name).expanduser().exists():
                raise lacks(f"{name}'s tokenizer") from None
            raise

    @cached_property
    def text_job(self) -> Job:
        scale = self.scale
        text, given = or_absent(lambda: self.text), or_absent(lambda: self.tokenizer)
        if isinstance(text, Text) and text.words("train") < scale.context:
            raise InputError(
                f"{', '.join(scale.text)}: the training part has too little text to fill one "
                "block. Text is split between lines, so it needs a paragraph on each line."
            )
        settings: dict[str, object] = {} if given else {"vocabulary": scale.text_vocabulary}
        return Job(
            kind="text",
            version=1,
            function=f"{_WORK}:prepare_text",
            settings=settings | ({"separated": False} if scale.text_separator == "none" else {}),
            data={"text": text} | ({"given": given} if given else {}),
            labels={"changes": scale.changes(["text", *_OF_TEXT])},
        )

    def jobs(self, run: Run, seed: int) -> list[Job]:
        """Its yardstick, and the last of those that train it."""
        grid = self.of(run)
        return [grid.yardstick_job(seed), grid.finetuning_job(run.name, seed)]

    def pretraining_job(self, arm: str, seed: int) -> Job:
        scale = self.tuned(arm)
        recipe, vocabulary = _pretraining(scale), scale.structure_vocabulary
        settings = _training_settings(scale, recipe, seed, scale.initialisation)
        settings["vocabulary"] = vocabulary
        settings |= _unless(0, first_ids=scale.structure_first_ids)
        if scale.structure_first_context < scale.context:
            settings |= _unless(0, first_context=scale.structure_first_context)
        # Only the length of Hu et al.'s pretraining depends on the text.
        needed = ("text", *_OF_READING) if self.arms[arm] is self.ours[HU_DYCK] else ()
        unused = [name for name in settings_like("text*", "transfer") if name not in needed]
        return Job(
            kind="pretrain",
            version=1,
            function=f"{_WORK}:pretrain",
            settings=settings,
            data={"structure": or_absent(lambda: self.structure(arm), arm)},
            labels=self._labels(arm, seed, unused),
            has_user_input=self.arms[arm] not in self.ours.values(),
            scale=scale,
            **training_needs(_architecture(scale), recipe, vocabulary),
        )

    def finetuning_job(self, arm: str, seed: int) -> Job:
        return self._finetuning_job(arm, seed, self.scale.text_epochs)

    def trial_job(self, arm: str, seed: int, **settings: Any) -> Job:
        """Finetuning with these settings, as one try of a search."""
        job = self.varied(text_rate_trials=1, **settings).finetuning_job(arm, seed)
        return replace(job, may_diverge=True)

    def yardstick_job(self, seed: int) -> Job:
        """N-grams, fitted on the tokens that each arm of that seed reads."""
        s = self.scale
        blocks = s.text_steps * s.text_batch
        reading = {"context": s.context, "blocks": blocks, "share": s.text_share, "seed": seed}
        bearing = ["text", *_OF_TEXT, *_OF_READING, "validation_tokens"]
        return Job(
            kind="yardstick",
            version=1,
            function="treebias.pretraining.yardsticks:fit_ngrams",
            settings=reading | {"validation_tokens": s.validation_tokens},
            parents={"text": self.text_job},
            labels={"seed": seed, "changes": s.changes(bearing)},
            scale=s,
            memory=5e8 + 50 * self._text_tokens,
        )

    @cached_property
    def _text_tokens(self) -> float:
        """An estimate, since the text is tokenized only by its job."""
        text = self.text_job.data["text"]
        if isinstance(text, Text):
            return _TOKENS_PER_WORD * text.words("train")
        return _TOKENS_PER_WORD * sum(map(expected_words, self.scale.texts("text")))

    def _tokens_in(self, epochs: int) -> float:
        """Estimate how many tokens finetuning reads in so many epochs."""
        return epochs * self._text_tokens * self.scale.text_share

    def task_model_job(self, arm: str, seed: int) -> Job:
        """The model that Table 1 scores. The paper finetunes one of its own, for fewer epochs."""
        if (epochs := self.scale.task_epochs) in (0, self.scale.text_epochs):
            return self.finetuning_job(arm, seed)
        return self._finetuning_job(arm, seed, epochs).changed(f"{epochs} epochs")

    def _finetuning_job(self, arm: str, seed: int, epochs: int) -> Job:
        scale, parents = self.tuned(arm), {"text": self.text_job}
        likely = _finetuning(scale)
        # What is not transferred starts as in the model without pretraining.
        is_whole = scale.transfer in ("all", "shuffled")
        start = scale if is_whole else self.scale.of_arm(NO_PRETRAINING)
        settings = _training_settings(scale, likely, seed, start.initialisation)
        if epochs:  # the steps are known only once the text is tokenized
            settings |= {"recipe": replace(likely, steps=0), "epochs": epochs}
            tokens = self._tokens_in(epochs)
            likely = replace(likely, steps=int(tokens / likely.batch / scale.context))
        data: dict[str, Data] = {}
        if self.arms[arm]:
            parents["pretrained"] = self.pretraining_job(arm, seed)
            if scale.transfer in TRANSFERS:
                settings |= _unless("all", transfer=scale.transfer)
            else:
                data["transfer"] = self._user_transfer(scale)
        settings |= _unless(1, share=scale.text_share, attention_share=scale.text_attention_share)
        settings |= _unless(False, probes=scale.text_probes)
        if searches := scale.text_rate_trials > 1:
            for rate in self.text_rates(scale.text_rate_trials):
                parents[f"trial {rate}"] = self.trial_job(arm, _TRIAL_SEED, text_rate=rate)
        return Job(
            kind="finetune",
            version=1,
            function=f"{_WORK}:finetune_at_best_rate" if searches else f"{_WORK}:finetune",
            settings=settings,
            data=data,
            parents=parents,
            labels=self._labels(arm, seed),
            has_user_input=bool(data),
            scale=scale,
            **training_needs(_architecture(scale), likely, scale.text_vocabulary),
        )

    def _user_transfer(self, scale: Scale) -> UserTransfer:
        """All seeds and arms share one, since its digest takes a while."""
        given = (find_transfer(scale.transfer), _architecture(scale), scale.text_vocabulary)
        return self._transfers.setdefault(given, UserTransfer(*given))

    def _labels(self, arm: str, seed: int, unused: Sequence[str] = ()) -> Row:
        """`changes` names only settings that bear on the job, so a main result is never marked."""
        encoding = self.arms[arm]
        source = encoding.source if encoding and encoding.treebank is None else None
        prefixes = ("task", "glue", *{"constituency", "dependency"} - {source})
        if not encoding:
            prefixes += ("structure", "transfer")
        if getattr(self.scale, f"{source}_treebank", "") != wikipedia.NAME:
            prefixes += ("wikipedia", "stanza")
        bearing = {name for name in PRETRAINING_SETTINGS if not name.startswith(prefixes)}
        changes = self.scale.changes(bearing - set(unused))
        return {"condition": arm, "seed": seed, "changes": changes}


def _architecture(scale: Scale) -> Architecture:
    size = (scale.layers, scale.width, scale.heads, scale.context, scale.dropout)
    if scale.decoder == "rotary":
        return RotaryArchitecture(*size, scale.mlp)
    return Architecture(*size)


# The betas and epsilons of both recipes are the authors', at every scale.
def _pretraining(scale: Scale) -> Recipe:
    return RECIPES[scale.structure_optimizer](
        steps=scale.structure_steps,
        batch=scale.structure_batch,
        rate=scale.structure_rate,
        warmup=scale.structure_warmup,
        beta2=0.95,
        epsilon=1e-8,
        evaluations=scale.evaluations,
        precision=scale.precision,
    )


def _finetuning(scale: Scale) -> Recipe:
    return RECIPES[scale.text_optimizer](
        steps=scale.text_steps,
        batch=scale.text_batch,
        rate=scale.text_rate,
        warmup=scale.text_warmup,
        beta2=0.98,
        epsilon=1e-6,
        evaluations=scale.evaluations,
        precision=scale.precision,
    )


def _training_settings(
    scale: Scale, recipe: Recipe, seed: int, initialisation: str
) -> dict[str, object]:
    return {
        "architecture": _architecture(scale),
        "recipe": recipe,
        "validation_tokens": scale.validation_tokens,
        "seed": seed,
        **_unless("gpt2", initialisation=initialisation),
    }


def _unless(usual: object, **settings: object) -> dict[str, object]:
    """What the paper does not vary enters a job's key only where it is varied."""
    return {name: value for name, value in settings.items() if value != usual}


def _two_of_a_name(name: str) -> InputError:
    return InputError(
        f"every arm needs a name of its own, and two are called {name!r}; `on` takes a name"
    )
