"""A scale gives every setting a value, and so chooses the size of every experiment.

This file has the settings and their checks. `preset_values.py` has the values of each preset.
"""

from collections.abc import Hashable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from treebias.core.errors import InputError, unknown_name
from treebias.core.settings import RECIPES, TRANSFERS, function_name
from treebias.data.corpora.language import UNKNOWN
from treebias.data.corpora.locate import TextSource, TreebankSource
from treebias.engine import limits
from treebias.engine.values import (
    Checked,
    Count,
    Flag,
    Name,
    Number,
    Wanted,
    Whole,
    as_list,
    as_name,
    as_names,
    base_names,
    joined,
    literal,
    one_of,
)
from treebias.presets.preset_values import PAPER_RECIPE, PRESETS
from treebias.presets.tolerances import ScaleTolerances

MOST_RATE_TRIALS = 32


def _setting(laptop: Any, about: str, **bounds: Any) -> Any:
    return Field(laptop, description=about, **bounds)


def _as_text(treebank: Any) -> Any:
    """Turn named splits into text, so that a scale stays hashable. Any other value is kept."""
    if not isinstance(treebank, Mapping):
        return treebank
    splits: dict[str, str | list[str]] = {}
    for split, files in treebank.items():
        if isinstance(files, list | tuple):
            splits[str(split)] = [str(file) for file in files]
        else:
            splits[str(split)] = str(files)
    return repr(splits)


def _as_texts(given: Any) -> list[str]:
    """Accept one source of text or a list of them. Each is a name, a path or named splits."""
    texts = []
    for source in as_list(given):
        splits = _unpacked(source)
        if isinstance(splits, Mapping):
            texts.append(_as_text(splits))
        elif str(source).startswith("{") and not Path(str(source)).exists():
            raise Wanted('a name, a path, or splits such as {"train": "a.txt", "test": "b.txt"}')
        else:
            texts += as_names([source])
    return texts


def _as_transfer(given: Any) -> Any:
    """Accept the name of a part, a function, or where to find one, as in `mine.py:shrink`."""
    if callable(given) and isinstance(given, Hashable):
        return given
    name = as_name(given, "the name of some weights, or a function")
    if name not in TRANSFERS and ":" not in name:
        raise unknown_name("transfer", name, TRANSFERS)
    return name


_Treebank = Annotated[Name, BeforeValidator(_as_text)]
_Texts = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_texts)]
_Rate = Annotated[Number, Field(gt=0)]
_Share = Annotated[Number, Field(ge=0, lt=1)]

_LIMITS = {
    "*layers": limits.LAYERS,
    "*width": limits.WIDTH,
    "lstm_hidden": limits.WIDTH,
    "*context": limits.CONTEXT,
    "*_batch": limits.BATCH,
    "*_vocabulary": limits.VOCABULARY,
    "*_steps": limits.STEPS,
    "*_epochs": limits.EPOCHS,
    "*evaluations": limits.EVALUATIONS,
    "text_rate_trials": MOST_RATE_TRIALS,
    "random_seeds": limits.SEEDS,
}


class Scale(Checked, frozen=True):
    """This holds a value for every setting. The defaults are those of `laptop`.

    A field with a description is a setting, which a user can override. The others describe the
    preset itself.
    """

    name: str = "laptop"
    is_cheap: bool = False  # then a rerun also redoes the jobs that other code has finished
    needs_gpu: bool = False
    shared_store: str = "laptop"  # jobs that a scale has in common with that one are stored there
    stored_seeds: int = 5  # for Ju et al.
    stored_lm_seeds: int = 17  # for Li et al.: the most that a claim needed, by the first fourteen
    stored_control_seeds: int = 3  # for the questions that the papers leave open
    paper_rate: float = 1.5e-3  # on text under the paper's recipe, as the search chose for `none`
    further_arms: tuple[str, ...] = ()  # stored beside the paper's arms and `none`
    widely_searched: tuple[str, ...] = ()  # arms; if there are none, only the rate is searched
    # An arm, a setting, and the value that its search chose. An override takes their place.
    tuned: tuple[tuple[str, str, Any], ...] = tuple(
        (arm, "text_rate", 2e-2) for arm in ("random", "nested", "constituency", "arc", "depth")
    )

    constituency_treebank: _Treebank = _setting(
        "ptb-sample", "catalogue name or path, for the constituency arm"
    )
    dependency_treebank: _Treebank = _setting(
        "ptb-sample-dependencies", "catalogue name or path, for the arc and depth arms"
    )
    text: _Texts = _setting(("gutenberg", "brown"), "catalogue names or paths, for finetuning")
    language: Name = _setting(UNKNOWN, "of your own corpora; the papers' claims need English")
    # What passes the filter should give a billion brackets.
    wikipedia_words: Count = _setting(400_000_000, "words to parse, if a treebank is wikipedia")
    stanza_models: Name = _setting("default", "the folder of Stanza's models, or default")

    decoder: Annotated[Name, one_of(("gpt2", "rotary"))] = _setting(
        "rotary", "gpt2, or rotary for GPT-NeoX with rotary positions"
    )
    layers: Count = _setting(2, "layers of the transformer")
    width: Count = _setting(96, "size of a hidden state")
    heads: Count = _setting(4, "attention heads in a block")
    mlp: Count = _setting(4, "size of a layer's MLP, in widths; GPT-2's is 4", le=16)
    context: Whole = _setting(64, "tokens in a block of data", ge=2)
    # Finetuning sees a third of the text once, so there is nothing to overfit.
    dropout: _Share = _setting(0.0, "on embeddings, attention and residuals")
    initialisation: Annotated[Name, one_of(("gpt2", "large-embeddings", "mimetic"))] = _setting(
        "gpt2", "gpt2, large-embeddings, or mimetic (queries equal to keys)"
    )
    precision: Annotated[Name, one_of(("fp32", "bf16", "fp16"))] = _setting(
        "fp32", "fp32, or mixed bf16 or fp16; for both papers"
    )

    structure_vocabulary: Whole = _setting(500, "ids that are drawn for shapes", ge=2)
    structure_first_ids: Whole = _setting(0, "ids in use at first, growing to all; 0 for all", ge=0)
    structure_first_context: Whole = _setting(
        0, "tokens in a block for the first 70% of pretraining; 0 for the context", ge=0
    )
    structure_steps: Count = _setting(1000, "updates in pretraining")
    structure_batch: Count = _setting(16, "blocks in a pretraining update")
    structure_rate: _Rate = _setting(1e-2, "peak learning rate in pretraining")
    structure_warmup: _Share = _setting(0.1, "share of the pretraining steps that warm up")
    structure_optimizer: Annotated[Name, one_of(RECIPES)] = _setting(
        "muon", "adamw or muon, in pretraining"
    )

    transfer: Annotated[Any, BeforeValidator(_as_transfer)] = _setting(
        "all", f"the pretrained weights to keep: {', '.join(TRANSFERS)}; or your own function"
    )

    text_tokenizer: Name = _setting("learned", "learned, or a Hugging Face model's name or folder")
    text_vocabulary: Whole = _setting(2048, "subword tokens (BPE), if they are learned", ge=257)
    text_separator: Annotated[Name, one_of(("end-of-text", "none"))] = _setting(
        "end-of-text", "end-of-text before each paragraph, or none"
    )
    text_share: Number = _setting(
        1.0, "share of the training text that finetuning reads", gt=0, le=1
    )
    text_steps: Whole = _setting(1000, "updates in finetuning; 0 if it goes by epochs", ge=0)
    text_epochs: Whole = _setting(0, "passes over the text; 0 if it goes by steps", ge=0)
    text_batch: Count = _setting(16, "blocks in a finetuning update")
    text_rate: _Rate = _setting(1e-2, "peak learning rate in finetuning")
    text_rate_trials: Count = _setting(
        1, "learning rates to try around text_rate; each arm takes its best"
    )
    text_attention_share: Number = _setting(
        1.0, "attention's learning rate, as a share of text_rate; 0 freezes attention", ge=0, le=1
    )
    text_warmup: _Share = _setting(0.1, "share of the finetuning steps that warm up")
    text_optimizer: Annotated[Name, one_of(RECIPES)] = _setting(
        "muon", "adamw or muon, in finetuning"
    )
    text_probes: Flag = _setting(
        False, "whether finetuning also measures copying, and all validation text"
    )

    evaluations: Count = _setting(8, "points on a validation curve, after step 0")
    validation_tokens: Count = _setting(16_384, "held-out tokens behind each such point")

    task_epochs: Whole = _setting(0, "passes for Table 1's own models; 0 to use the others", ge=0)
    # As BabyLM's own quick evaluation takes of each BLiMP paradigm.
    task_sample: Count = _setting(200, "most items from each file of a BabyLM task")
    glue_rows: Count = _setting(
        1000, "most rows of a (Super)GLUE task to train on, and to validate on"
    )
    glue_epochs: Count = _setting(3, "most passes over them")
    # A tenth of AdamW's rate on text, about as in the paper.
    glue_rate: _Rate = _setting(3e-4, "peak learning rate on them")

    random_seeds: Count = _setting(10, "draws of random scores, in Tables 2 and 3")
    lm_text: _Texts = _setting(
        ("gutenberg", "brown"), "catalogue names or paths, to train on beside the treebank"
    )
    lm_layers: Count = _setting(2, "blocks of BERT and of GPT-2")
    lm_width: Count = _setting(96, "size of their hidden states")
    lm_heads: Count = _setting(4, "their attention heads in a block")
    # Holds all but one of the held-out sentences.
    lm_context: Whole = _setting(
        128, "tokens in their blocks of data, and in the longest sentence", ge=2
    )
    lm_dropout: _Share = _setting(0.0, "on their embeddings, attention and residuals")
    lm_batch: Count = _setting(8, "blocks in one of their updates")
    lm_optimizer: Annotated[Name, one_of(RECIPES)] = _setting("muon", "adamw or muon, for both")
    lm_warmup: _Share = _setting(0.1, "share of the steps that warm up")
    lm_evaluations: Count = _setting(5, "checkpoints to choose from, by validation perplexity")
    bert_encoder: Annotated[Name, one_of(("bert", "modernbert"))] = _setting(
        "modernbert", "bert, or modernbert: with the norm first and rotary positions"
    )
    bert_masking: Number = _setting(0.25, "share of the tokens that it predicts", gt=0, lt=1)
    bert_vocabulary: Whole = _setting(2048, "BERT's subword tokens (WordPiece)", ge=257)
    bert_steps: Count = _setting(1500, "BERT's updates")
    bert_rate: _Rate = _setting(1e-2, "BERT's peak learning rate")
    gpt2_vocabulary: Whole = _setting(2048, "subword tokens (BPE) of GPT-2 and the LSTM", ge=257)
    gpt2_steps: Count = _setting(1200, "GPT-2's updates")
    gpt2_rate: _Rate = _setting(1e-2, "GPT-2's peak learning rate")
    lstm_layers: Count = _setting(2, "layers of the AWD-LSTM")
    lstm_width: Count = _setting(96, "size of its embedding and its last layer")
    lstm_hidden: Count = _setting(160, "size of its other layers")
    lstm_context: Whole = _setting(32, "tokens that its gradient flows back through", ge=2)
    lstm_carry: Count = _setting(8, "updates over which its state is carried")
    lstm_dropout: Number = _setting(0.0, "multiplies its five dropout probabilities", ge=0, lt=2)
    lstm_batch: Count = _setting(32, "stretches of text in one of its updates")
    lstm_steps: Count = _setting(800, "its updates")
    lstm_optimizer: Annotated[Name, one_of((*RECIPES, "averaged-sgd"))] = _setting(
        "muon", "adamw, muon or averaged-sgd"
    )
    lstm_rate: _Rate = _setting(2e-2, "its peak learning rate")
    impact_sentences: Count = _setting(80, "most sentences of a split that perturbed masking reads")
    impact_words: Whole = _setting(15, "most words in such a sentence", ge=2)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        for pattern, most in _LIMITS.items():
            for name in settings_like(pattern):
                value = getattr(self, name)
                if value > most:
                    raise InputError(f"{name} must be at most {most:,}, not {value}")
        return self

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        for prefix in ("", "lm_"):
            width, heads = getattr(self, f"{prefix}width"), getattr(self, f"{prefix}heads")
            if width % heads:
                raise InputError(
                    f"{prefix}width ({width}) must be a multiple of {prefix}heads ({heads})"
                )
        if self.decoder == "gpt2" and self.mlp != 4:
            raise InputError("mlp is 4 in GPT-2. For another size, set decoder to rotary.")
        if self.decoder == "rotary" and self.width // self.heads % 2:
            raise InputError(
                f"a rotary decoder needs width / heads to be even, and it is "
                f"{self.width // self.heads}. Change one of them."
            )
        if self.bert_encoder == "modernbert" and self.lm_width // self.lm_heads % 2:
            raise InputError(
                f"modernbert needs lm_width / lm_heads to be even, and it is "
                f"{self.lm_width // self.lm_heads}. Change one of them."
            )
        if self.decoder == "rotary" and self.transfer == "positions":
            raise InputError(
                "a rotary decoder has no positions to transfer. "
                "Set decoder to gpt2, or transfer another part."
            )
        return self

    @model_validator(mode="after")
    def _check_training(self) -> Self:
        if self.structure_first_ids > self.structure_vocabulary:
            raise InputError(
                f"structure_first_ids ({self.structure_first_ids}) must be at most "
                f"structure_vocabulary ({self.structure_vocabulary})"
            )
        first = self.structure_first_context
        if first == 1 or (0 < first < self.context and self.context % first):
            raise InputError(
                f"structure_first_context ({first}) must be at least 2 and divide the context "
                f"({self.context}), so that every update has as many tokens. 0 turns it off."
            )
        if bool(self.text_steps) == bool(self.text_epochs):
            raise InputError(
                "finetuning goes either by steps or by epochs, so one of text_steps and "
                "text_epochs must be at least 1, and the other 0"
            )
        return self

    def changed(self, **settings: Any) -> Self:
        """Give a checked copy with these settings, and with any others that must follow them."""
        for name in settings:
            if name not in SETTINGS:
                raise unknown_name("setting", name, SETTINGS)
        if literal(settings.get("text_steps")):
            settings.setdefault("text_epochs", 0)
        if literal(settings.get("text_epochs")):
            settings.setdefault("text_steps", 0)
        if settings.get("decoder") == "gpt2":
            settings.setdefault("mlp", 4)
        values = dict(self) | settings
        if (values["decoder"], values["text_optimizer"]) == (self.decoder, self.text_optimizer):
            values["tuned"] = tuple(
                (arm, name, value) for arm, name, value in self.tuned if name not in settings
            )
        else:  # what was tuned for one decoder and optimiser says nothing of another
            values["tuned"] = ()
        return type(self)(**values)

    def of_arm(self, arm: str) -> Self:
        """Give a copy with the values that were tuned for this arm."""
        tuned = {name: value for tuned_arm, name, value in self.tuned if tuned_arm == arm}
        return self.model_copy(update=tuned)

    def paper_recipe(self) -> dict[str, Any]:
        """Give the settings for Ju et al.'s architecture and optimiser, with as many weights.

        GPT-2's MLP is four widths in size, so its model may have fewer blocks than this scale's.
        """
        layers = max(1, round(self.layers * (2 + self.mlp) / 6))
        return PAPER_RECIPE | {"layers": layers, "text_rate": self.paper_rate}

    @property
    def tolerances(self) -> ScaleTolerances:
        return ScaleTolerances(self.name)

    def treebank(self, formalism: str) -> TreebankSource:
        source: TreebankSource = _unpacked(getattr(self, f"{formalism}_treebank"))
        return source

    def texts(self, setting: str) -> list[TextSource]:
        """Give the sources of `text` or of `lm_text`, with named splits as dictionaries."""
        return [_unpacked(source) for source in getattr(self, setting)]

    @property
    def stanza_folder(self) -> Path | None:
        return None if self.stanza_models == "default" else Path(self.stanza_models).expanduser()

    def shown(self, setting: str) -> Any:
        return shown_value(setting, getattr(self, setting))

    def changes(self, among: Iterable[str] | None = None) -> str:
        """Say how this differs from its preset, in all settings or `among` some."""
        names = set(SETTINGS if among is None else among)
        preset = SCALES[self.name]
        changed = {name for name in names if getattr(self, name) != getattr(preset, name)}
        # An override that equals the preset's value still takes the place of the tuned ones.
        changed |= {name for _, name, _ in set(preset.tuned) - set(self.tuned) if name in names}
        changed.discard("language")  # it describes the data, and changes no job
        return joined(*(f"{name}={self.shown(name)}" for name in SETTINGS if name in changed))

    @property
    def title(self) -> str:
        return f"{self.name} ({self.changes()})" if self.changes() else self.name


def shown_value(setting: str, value: Any) -> Any:
    """Give a setting's value as tables show it: without folders, and a function by its name."""
    if setting == "transfer":
        return function_name(value) if callable(value) else str(value).rpartition(":")[2]
    if isinstance(value, tuple):
        return base_names(tuple(map(_unpacked, value)))
    return base_names(_unpacked(value))


def _unpacked(value: Any) -> Any:
    """Turn text that spells named splits back into a dictionary. Other values stay as they are."""
    splits = literal(value)
    return splits if isinstance(splits, dict) else value


SETTINGS = {
    name: field.description for name, field in Scale.model_fields.items() if field.description
}
# The architecture and optimiser that we tuned for a CPU, in place of the paper's.
TUNED_RECIPE = {name: Scale.model_fields[name].default for name in PAPER_RECIPE}


def settings_like(*patterns: str) -> list[str]:
    """List the settings whose names match any of the patterns, where `*` stands for any letters."""
    return list(_matching(patterns))


@cache  # every job asks
def _matching(patterns: tuple[str, ...]) -> list[str]:
    return [name for name in SETTINGS if any(fnmatchcase(name, pattern) for pattern in patterns)]


def settings_of(notebook: str) -> list[str]:
    """List the settings that bear on a notebook, or on a folder of notebooks."""
    of_models = settings_like("lm_*", "bert_*", "gpt2_*", "lstm_*", "impact_*")  # Li et al.'s
    folder = notebook.partition("/")[0]
    if notebook.startswith(("branching/3.3a", "branching/3.3b")):  # these train nothing
        return ["language", "random_seeds"]
    if folder == "branching":
        return ["language", "precision", *of_models]
    if folder == "pretraining":
        return [name for name in SETTINGS if name not in ("random_seeds", *of_models)]
    return list(SETTINGS)


SCALES = {name: Scale(name=name, **values) for name, values in PRESETS.items()}


def get_scale(name: str, overrides: Mapping[str, Any] | None = None) -> Scale:
    """Give the preset of this name, with the `overrides` applied and checked."""
    if not isinstance(name, str) or name not in SCALES:
        raise unknown_name("scale", name, SCALES)
    return SCALES[name].changed(**overrides or {})
