"""The parameters that notebooks take, checked the same way however a notebook is started."""

import os
from collections.abc import Mapping, Sized
from pathlib import Path, PurePath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from treebias.core.errors import InputError
from treebias.core.features import POOLINGS
from treebias.core.scoring import LEVELS, PROTOCOLS
from treebias.core.shape_batches import STRUCTURE_VOCABULARY
from treebias.core.trees import DependencyTree
from treebias.data.corpora import wikipedia
from treebias.data.corpora.language import ENGLISH
from treebias.data.corpora.locate import TreebankSource, locate
from treebias.data.corpora.text import check_text
from treebias.data.corpora.treebanks import check_treebank
from treebias.data.models.source import check_model, check_source
from treebias.data.trees.brackets import parse_tree
from treebias.engine import limits
from treebias.engine.values import (
    Checked,
    Count,
    Flag,
    Name,
    Names,
    Number,
    Wanted,
    Whole,
    as_name,
    check,
    literal,
    one_of,
)
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.layout import TASKS, task_files
from treebias.evaluation.pairs import PairsSource, absolute_source, load_pairs
from treebias.presets.scales import SCALES, Scale, get_scale
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.encodings import ENCODINGS
from treebias.pretraining.grid import Grid
from treebias.pretraining.questions import QUESTIONS

_MAX_SEED = 2**32 - 1


def _seeds(value: Any) -> list[int]:
    if type(seeds := literal(value)) is int and seeds > limits.SEEDS:
        raise InputError(f"seeds is a count, up to {limits.SEEDS:,}; for one seed, write [{seeds}]")
    seeds = range(seeds) if type(seeds) is int else seeds
    if isinstance(seeds, Sized) and len(seeds) > limits.SEEDS:
        raise InputError(f"seeds may be up to {limits.SEEDS:,} seeds, not {len(seeds):,}")
    seeds = [*map(literal, seeds)] if isinstance(seeds, list | tuple | range) else []
    is_whole = all(type(seed) is int and 0 <= seed <= _MAX_SEED for seed in seeds)
    if not is_whole or not 0 < len(seeds) == len(set(seeds)):
        raise Wanted("a count such as 5, or distinct seeds such as [0, 3]")
    return seeds


def _overrides(value: Any) -> dict[str, Any]:
    if not isinstance(given := literal(value), Mapping) or any(type(k) is not str for k in given):
        raise Wanted('a dictionary such as {"layers": 3}')
    for setting in given.keys() & Parameters.model_fields:
        raise InputError(f"{setting} is a parameter of its own, and does not go in overrides")
    return {k: own if isinstance(own, str) else literal(own) for k, own in given.items()}


def _folder(value: Any) -> Path:
    folder = Path(as_name(value, "a folder")).expanduser().absolute()
    if not (nearest := _nearest(folder)).is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed")
    return folder


def _nearest(path: Path) -> Path:
    """As much of the path as exists."""
    return next((place for place in (path, *path.parents) if place.exists()), path)


def _writable(folder: Path) -> Path:
    if not os.access(nearest := _nearest(folder), os.W_OK):
        raise InputError(f"you may not write in {nearest}")
    return folder


def _has_tasks(folder: Path) -> Path:
    if not any(task_files(folder, task) for task in TASKS):
        raise InputError(f"{folder}: holds no task's files, such as blimp_filtered/*.jsonl")
    return folder


def _sentence(text: str) -> str:
    """Each word may lie at a depth of its own, and so need an id of its own."""
    if (words := len(text.split())) > STRUCTURE_VOCABULARY:
        raise InputError(f"sentence may have up to {STRUCTURE_VOCABULARY} words, not {words:,}")
    return text


def _tree(text: str) -> str:
    parse_tree(text)
    return text


def _heads(value: Any) -> Any:
    heads = literal(value)
    return str(heads).split() if type(heads) in (str, int) else heads


def _model(value: Any) -> str:
    if not isinstance(value, str | PurePath) or not str(value).strip():
        raise Wanted("one model's name or folder")
    check_model(value)
    return str(value)


def _models(names: tuple[str, ...]) -> list[str]:
    """Each once, though it be named in two ways."""
    models: dict[str, str] = {}
    for name in names:
        models.setdefault(check_model(name), name)
    return list(models.values())


def _arms(names: tuple[str, ...]) -> list[str]:
    """With `none` first, since every arm is set against it."""
    grid = Grid(SCALES["smoke"], arms := list(dict.fromkeys([NO_PRETRAINING, *names])))
    if len(arms) == 1:
        raise InputError("name an arm to set against none")
    for name in (name for name, own in grid.arms.items() if ENCODINGS.get(name, own) != own):
        raise InputError(f"{name!r} is the paper's arm, so give your Encoding another name")
    return arms


def _pairs(value: Any) -> PairsSource:
    source = literal(value) if str(value).lstrip().startswith("{") else value
    if not isinstance(source, Mapping):
        source = as_name(source, "a file or folder")
        if source.lstrip().startswith("{") and not Path(source).exists():
            raise Wanted('a path, or a dictionary such as {"path": "my.csv", "group": "kind"}')
    load_pairs(source := absolute_source(source))
    return source


def _glue(value: Any) -> Any:
    """True stands for all seven tasks."""
    if not isinstance(flag := literal(value), bool | str | list | tuple):
        raise Wanted('true, false, or a list such as ["rte"]')
    return list(GLUE_TASKS) * flag if isinstance(flag, bool) else value


def _some_of(choices: Any, kind: str) -> AfterValidator:
    known = Annotated[str, one_of(choices, kind)]
    return AfterValidator(lambda names: [check("", known, name) for name in dict.fromkeys(names)])


def _treebank(value: Any) -> TreebankSource:
    """A folder called 2024 stays a name."""
    source = literal(value) if str(value).lstrip().startswith("{") else value
    source = as_name(source) if isinstance(source, PurePath) or type(source) is int else source
    is_name = isinstance(source, str) and source.strip() and not source.lstrip().startswith("{")
    if not is_name and not isinstance(source, Mapping):
        raise Wanted('a name, a path, or splits such as {"test": "a.mrg"}')
    check_treebank(source)
    return dict(source) if isinstance(source, Mapping) else str(source)


def _treebanks(value: Any) -> dict[str, TreebankSource]:
    named = literal(value)
    if not isinstance(named, Mapping) or not all(type(k) is str and k.strip() for k in named):
        raise Wanted('a dictionary such as {"Chinese": "sinica"}')
    if ENGLISH in (language.strip().title() for language in named):
        raise InputError("give the English treebank as `treebank`")
    return {k: check(f"other_treebanks[{k!r}]", _Treebank, own) for k, own in named.items()}


def _check_sources(scale: Scale) -> None:
    """That the data which a scale names are known or there, without reading them."""

    def about(setting: str, test: Any, value: Any) -> None:
        check(setting, Annotated[Any, AfterValidator(test)], value)

    for kind in ("constituency", "dependency"):
        if isinstance(treebank := scale.treebank(kind), Mapping):
            about(f"{kind}_treebank", lambda given: check_treebank(given, ["train"]), treebank)
        elif treebank != wikipedia.NAME:
            about(
                f"{kind}_treebank",
                lambda own, kind=kind: locate(own, kind, also=[wikipedia.NAME]),
                treebank,
            )
    about("text_tokenizer", check_source, scale.text_tokenizer)
    for setting in ("text", "lm_text"):
        seen = set()
        for source in scale.texts(setting):
            about(setting, check_text, source)
            if isinstance(source, Mapping):
                continue
            if (place := Path(source).expanduser().resolve()) in seen:
                raise InputError(f"{setting} names {source} twice")
            seen.add(place)


_OrNone = BeforeValidator(lambda value: None if literal(value) is None else value)
_Text = Annotated[str, Field(pattern=r"\S")]
_Folder = Annotated[Path, BeforeValidator(_folder)]
_Treebank = Annotated[Any, BeforeValidator(_treebank)]


class Parameters(Checked, frozen=True):
    """Each notebook says what its own mean, and has its own defaults."""

    scale: Annotated[Name, one_of(SCALES)] = "laptop"
    overrides: Annotated[Any, BeforeValidator(_overrides)] = None
    seeds: Annotated[Annotated[Any, BeforeValidator(_seeds)] | None, _OrNone] = None
    recompute: Flag = False
    out_dir: Annotated[_Folder, AfterValidator(_writable)] | None = None
    tree: Annotated[_Text, AfterValidator(_tree)] = ""
    sentence: Annotated[_Text, AfterValidator(_sentence)] = ""
    word_heads: Annotated[list[Whole], BeforeValidator(_heads)] = Field([])

    seed: Annotated[Whole, Field(ge=0, le=_MAX_SEED)] = 0
    steps: Count = 1
    encoding: Annotated[Name, one_of(ENCODINGS)] = ""
    arms: Annotated[
        Annotated[Names, Field(min_length=1), AfterValidator(_arms)] | None, _OrNone
    ] = None
    own_sentence: Annotated[_Text | None, _OrNone] = None
    questions: Annotated[
        Annotated[Names, Field(min_length=1), _some_of(QUESTIONS, "question")] | None, _OrNone
    ] = None
    model: Annotated[Annotated[str, BeforeValidator(_model)] | None, _OrNone] = None
    sample: Count = 1
    task_data: Annotated[Annotated[_Folder, AfterValidator(_has_tasks)] | None, _OrNone] = None
    pairs: Annotated[Annotated[Any, BeforeValidator(_pairs)] | None, _OrNone] = None
    glue: Annotated[Names, BeforeValidator(_glue), _some_of(GLUE_TASKS, "(Super)GLUE task")] = ()

    treebank: _Treebank = ""
    other_treebanks: Annotated[Any, BeforeValidator(_treebanks)] = None
    protocol: Annotated[Name, one_of(PROTOCOLS)] = ""
    level: Annotated[Name, one_of(LEVELS)] = ""
    keep_punctuation: Flag = False
    mirrored: Flag = False
    pooling: Annotated[Name, one_of(POOLINGS)] = ""
    right_bias: Number = 0.0
    models: Annotated[Names, AfterValidator(_models)] = ()

    @model_validator(mode="after")
    def _make_a_tree(self) -> Self:
        if {"sentence", "word_heads"} <= self.model_fields_set:
            try:
                DependencyTree(tuple(self.sentence.split()), tuple(self.word_heads))
            except InputError as error:
                raise InputError(f"sentence and word_heads make no tree: {error}") from None
        return self


def check_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each value in its proper type. `scale` becomes a `Scale`, with `overrides` applied."""
    parameters = Parameters(**given)
    checked = {name: getattr(parameters, name) for name in given}
    if "scale" in checked:
        checked["scale"] = get_scale(parameters.scale, parameters.overrides)
        _check_sources(checked["scale"])
    return checked
