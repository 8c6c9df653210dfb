"""Scales: frozen, validated presets that choose the size of every experiment."""

from collections.abc import Hashable, Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import permutations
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
    as_name,
    as_names,
    base_names,
    joined,
    literal,
    one_of,
)


def _setting(laptop: Any, about: str, **bounds: Any) -> Any:
    return Field(laptop, description=about, **bounds)


def _as_text(treebank: Any) -> Any:
    """Named splits are held as text, so that a scale stays hashable."""
    if not isinstance(treebank, Mapping):
        return treebank
    return repr(
        {
            str(split): [*map(str, files)] if isinstance(files, list | tuple) else str(files)
            for split, files in treebank.items()
        }
    )


def _as_texts(given: Any) -> list[str]:
    """Accept one source of text or a list of them. Each is a name, a path or named splits."""
    sources = literal(given) if str(given).startswith("[") else given
    texts = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(splits := _unpacked(source), Mapping):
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
    "text_rate_trials": limits.RATE_TRIALS,
    "random_seeds": limits.SEEDS,
}


class Scale(Checked, frozen=True):
    """The defaults are `laptop`'s. Every field with a description can be overridden."""

    name: str = "laptop"
    stored_seeds: int = 5  # for Ju et al.
    stored_lm_seeds: int = 14  # for Li et al.: the most that a claim needed, by the first three
    stored_control_seeds: int = 3  # for the questions that the papers leave open
    paper_rate: float = 1.5e-3  # on text under the paper's recipe, as the search chose for `none`
    further_arms: tuple[str, ...] = ()  # stored beside the paper's arms and `none`
    searched_shares: tuple[float, ...] = ()  # of attention; with none, only the rate is searched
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
    layers: Count = _setting(2, "blocks of the decoder")
    width: Count = _setting(96, "size of a hidden state")
    heads: Count = _setting(4, "attention heads in a block")
    mlp: Count = _setting(4, "size of a block's MLP, in widths; GPT-2's is 4", le=16)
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
    text_vocabulary: Whole = _setting(2048, "BPE pieces, if they are learned", ge=257)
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
        1, "rates around that one, from which each arm takes its best"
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
    bert_vocabulary: Whole = _setting(2048, "WordPiece pieces", ge=257)
    bert_steps: Count = _setting(1500, "BERT's updates")
    bert_rate: _Rate = _setting(1e-2, "BERT's peak learning rate")
    gpt2_vocabulary: Whole = _setting(2048, "BPE pieces, for the LSTM too", ge=257)
    gpt2_steps: Count = _setting(1200, "GPT-2's updates")
    gpt2_rate: _Rate = _setting(1e-2, "GPT-2's peak learning rate")
    lstm_layers: Count = _setting(2, "layers of the AWD-LSTM")
    lstm_width: Count = _setting(96, "size of its embedding and its last layer")
    lstm_hidden: Count = _setting(160, "size of its other layers")
    lstm_context: Whole = _setting(32, "tokens that its gradient flows back through", ge=2)
    lstm_carry: Count = _setting(8, "updates over which its state is carried")
    lstm_dropout: Number = _setting(0.0, "multiplies its five dropout rates", ge=0, lt=2)
    lstm_batch: Count = _setting(32, "stretches of text in one of its updates")
    lstm_steps: Count = _setting(800, "its updates")
    lstm_optimizer: Annotated[Name, one_of((*RECIPES, "averaged-sgd"))] = _setting(
        "muon", "adamw, muon or averaged-sgd"
    )
    lstm_rate: _Rate = _setting(2e-2, "its peak learning rate")
    impact_sentences: Count = _setting(80, "most sentences of a split that perturbed masking reads")
    impact_words: Whole = _setting(15, "most words in such a sentence", ge=2)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for pattern, most in _LIMITS.items():
            for name in settings_like(pattern):
                if (value := getattr(self, name)) > most:
                    raise InputError(f"{name} must be at most {most:,}, not {value}")
        for prefix in ("", "lm_"):
            width, heads = getattr(self, f"{prefix}width"), getattr(self, f"{prefix}heads")
            if width % heads:
                raise InputError(
                    f"{prefix}width ({width}) must be a multiple of {prefix}heads ({heads})"
                )
        if self.decoder == "gpt2" and self.mlp != 4:
            raise InputError("mlp is 4 in GPT-2, and another size needs the decoder rotary")
        if self.decoder == "rotary" and self.width // self.heads % 2:
            raise InputError("a rotary decoder needs width / heads to be even")
        if self.bert_encoder == "modernbert" and self.lm_width // self.lm_heads % 2:
            raise InputError("modernbert needs lm_width / lm_heads to be even")
        if self.decoder == "rotary" and self.transfer == "positions":
            raise InputError("a rotary decoder has no positions to transfer")
        if self.structure_first_ids > self.structure_vocabulary:
            raise InputError("structure_first_ids must be at most structure_vocabulary")
        first = self.structure_first_context
        if first == 1 or (0 < first < self.context and self.context % first):
            raise InputError(
                f"structure_first_context ({first}) must be at least 2 and divide the context "
                f"({self.context}), so that every update has as many tokens. 0 turns it off."
            )
        if bool(self.text_steps) == bool(self.text_epochs):
            raise InputError(
                "one of text_steps and text_epochs must be at least 1, and the other 0"
            )
        return self

    def changed(self, **settings: Any) -> Self:
        for name in settings.keys() - SETTINGS:
            raise unknown_name("setting", name, SETTINGS)
        for one, other in permutations(["text_steps", "text_epochs"]):
            if literal(settings.get(one)):  # naming one sets the other aside
                settings.setdefault(other, 0)
        if settings.get("decoder") == "gpt2":
            settings.setdefault("mlp", 4)
        # What was tuned for one decoder and optimiser says nothing of another.
        is_alike = all(
            settings.get(n, own) == own for n, own in self if n in ("decoder", "text_optimizer")
        )
        settings["tuned"] = tuple(own for own in self.tuned if is_alike and own[1] not in settings)
        return type(self)(**dict(self) | settings)

    def of_arm(self, arm: str) -> Self:
        """With the values that were tuned for it."""
        return self.model_copy(update={name: v for own, name, v in self.tuned if own == arm})

    def paper_recipe(self) -> dict[str, Any]:
        """Ju et al.'s, with as many weights: GPT-2's MLP is four widths, so maybe fewer blocks."""
        layers = max(1, round(self.layers * (2 + self.mlp) / 6))
        return PAPER_RECIPE | {"layers": layers, "text_rate": self.paper_rate}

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
        """How this differs from its preset, in all settings or `among` some."""
        names, preset = SETTINGS if among is None else set(among), SCALES[self.name]
        changed = {name for name in names if getattr(self, name) != getattr(preset, name)}
        changed |= {name for _, name, _ in {*preset.tuned} - {*self.tuned} if name in names}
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
    return splits if isinstance(splits := literal(value), dict) else value


# Ju et al.'s model and optimiser, and those that we tuned for a CPU. Rates suit a small model.
PAPER_RECIPE: dict[str, Any] = {
    "decoder": "gpt2",
    "mlp": 4,
    "initialisation": "gpt2",
    "structure_first_ids": 0,
    "structure_first_context": 0,
    "structure_optimizer": "adamw",
    "structure_rate": 3e-3,
    "structure_warmup": 0.2,
    "text_optimizer": "adamw",
    "text_rate": 3e-3,
    "text_attention_share": 1.0,
    "text_warmup": 0.05,
}
TUNED_RECIPE = {name: Scale.model_fields[name].default for name in PAPER_RECIPE}

# Li et al.'s BERT and its masking, under AdamW.
_LI_RECIPE = {"bert_encoder": "bert", "bert_masking": 0.15, "lm_optimizer": "adamw"}

_SMOKE: dict[str, Any] = (
    PAPER_RECIPE
    | _LI_RECIPE
    | {
        "tuned": (),
        "stored_seeds": 2,
        "stored_lm_seeds": 2,
        "stored_control_seeds": 2,
        "text": ("brown",),
        "width": 32,
        "heads": 2,
        "context": 32,
        "structure_steps": 30,
        "text_vocabulary": 512,
        "text_steps": 30,
        "text_rate": 3e-3,
        "text_warmup": 0.2,
        "evaluations": 3,
        "validation_tokens": 2048,
        "task_sample": 5,
        "glue_rows": 64,
        "glue_epochs": 1,
        "random_seeds": 2,
        "lm_text": ("brown",),
        "lm_width": 32,
        "lm_heads": 2,
        "lm_context": 48,
        "lm_evaluations": 2,
        "lm_warmup": 0.2,
        "bert_rate": 2e-3,
        "gpt2_rate": 3e-3,
        "lstm_layers": 3,
        "lstm_dropout": 0.25,
        "lstm_optimizer": "adamw",
        "lstm_rate": 1e-2,
        "bert_vocabulary": 512,
        "bert_steps": 30,
        "gpt2_vocabulary": 512,
        "gpt2_steps": 30,
        "lstm_width": 32,
        "lstm_hidden": 32,
        "lstm_steps": 30,
        "impact_sentences": 8,
        "impact_words": 8,
    }
)

# Deep enough, and trained for long enough, to learn the brackets and to beat the trigram.
# Li et al.'s models are the laptop's.
_SHORT_CONTEXT: dict[str, Any] = {
    "stored_control_seeds": 5,
    "paper_rate": 6e-3,
    "tuned": (("random", "text_rate", 2e-2),),
    "layers": 6,
    "mlp": 2,
    "initialisation": "mimetic",
    "structure_first_ids": 6,
    "structure_steps": 6000,
    "structure_rate": 6e-3,
    "text_steps": 3200,
    "evaluations": 10,
}

_SEARCHED = ("text_rate", "text_attention_share", "transfer")
# Each arm's best stored try. An arm that has had none yet has the values of `none`.
_WORKSTATION_SEARCH = {
    "none": (1e-2, 1.0, "all"),
    "random": (1e-2, 1.0, "attention"),
    "nested": (1e-2, 1.0, "all"),
    "constituency": (1e-2, 1.0, "all"),
    "arc": (1e-2, 1.0, "attention"),
    "depth": (1e-2, 1.0, "all"),
    "copying": (1e-2, 1.0, "attention"),
    "hu-dyck": (1e-2, 1.0, "all"),
}

# The same models and numbers of tokens, in blocks that are long enough to hold something to copy.
_WORKSTATION: dict[str, Any] = _SHORT_CONTEXT | {
    "further_arms": ("copying", "hu-dyck"),
    "searched_shares": (1.0, 0.5, 0.25, 0.1),
    "tuned": tuple(
        (arm, setting, value)
        for arm, values in _WORKSTATION_SEARCH.items()
        for setting, value in zip(_SEARCHED, values, strict=True)
    ),
    "context": 512,
    "structure_first_context": 64,
    "structure_batch": 2,
    "text_batch": 2,
    "text_probes": True,
}

# The papers' settings. Li et al. give no steps, batches or rates, so BERT's and GPT-2's are ours.
_PAPER: dict[str, Any] = (
    PAPER_RECIPE
    | _LI_RECIPE
    | {
        "tuned": (),
        "stored_seeds": 1,
        "stored_lm_seeds": 1,
        "stored_control_seeds": 1,
        "precision": "bf16",
        "constituency_treebank": "wikipedia",
        "dependency_treebank": "wikipedia",
        "text": ("babylm-100m",),
        "layers": 12,
        "width": 768,
        "heads": 12,
        "context": 512,
        "dropout": 0.1,
        "structure_steps": 5000,
        "structure_batch": 512,
        "structure_rate": 6e-4,
        "text_tokenizer": "openai-community/gpt2",
        "text_vocabulary": 50_257,
        "text_separator": "none",
        "text_steps": 0,
        "text_epochs": 5,
        "text_batch": 128,
        "text_rate": 4e-4,
        "evaluations": 20,
        "validation_tokens": 2**20,
        "task_epochs": 2,
        "task_sample": 1_000_000,
        "glue_rows": 1_000_000,
        "glue_epochs": 30,
        "glue_rate": 3e-5,
        "lm_text": ("wikipedia",),
        "lm_layers": 12,
        "lm_width": 768,
        "lm_heads": 12,
        "lm_context": 512,
        "lm_dropout": 0.1,
        "lm_batch": 32,
        "lm_warmup": 0.05,
        "lm_evaluations": 40,  # for the LSTM, about one for each epoch of 30M tokens
        "bert_vocabulary": 22_000,
        "bert_steps": 200_000,
        "bert_rate": 1e-4,
        "gpt2_vocabulary": 35_000,
        "gpt2_steps": 40_000,
        "gpt2_rate": 2.5e-4,
        "lstm_layers": 3,
        "lstm_width": 400,
        "lstm_hidden": 1150,
        "lstm_context": 70,
        "lstm_carry": 64,
        "lstm_dropout": 1.0,
        "lstm_batch": 80,
        "lstm_steps": 220_000,
        "lstm_optimizer": "averaged-sgd",
        "lstm_rate": 30.0,
        "impact_sentences": 1_000_000,
        "impact_words": 10_000,
    }
)


SETTINGS = {name: own.description for name, own in Scale.model_fields.items() if own.description}


def settings_like(*patterns: str) -> list[str]:
    """The settings whose names match, with `*` for any letters."""
    return [name for name in SETTINGS if any(fnmatchcase(name, p) for p in patterns)]


def settings_of(notebook: str) -> list[str]:
    """Those that bear on a notebook, or on a folder of them."""
    of_li = settings_like("random_seeds", "lm_*", "bert_*", "gpt2_*", "lstm_*", "impact_*")
    of_ju = [name for name in SETTINGS if name not in of_li]
    if notebook.startswith(("branching/3.3a", "branching/3.3b")):  # these train nothing
        return ["language", "random_seeds"]
    papers = {
        "pretraining": of_ju,
        "branching": ["language", "precision", *(name for name in of_li if name != "random_seeds")],
    }
    return papers.get(notebook.partition("/")[0], list(SETTINGS))


SCALES = {
    "smoke": Scale(name="smoke", **_SMOKE),
    "laptop": Scale(),
    "short-context": Scale(name="short-context", **_SHORT_CONTEXT),
    "workstation": Scale(name="workstation", **_WORKSTATION),
    "paper": Scale(name="paper", **_PAPER),
}


def get_scale(name: str, overrides: Mapping[str, Any] | None = None) -> Scale:
    if not isinstance(name, str) or name not in SCALES:
        raise unknown_name("scale", name, SCALES)
    return SCALES[name].changed(**overrides or {})
