"""The parameters that notebooks take, checked the same way however a notebook is started."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any, Self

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
from treebias.presets.scales import SCALES, Scale, get_scale
from treebias.pretraining.arms import NO_PRETRAINING, arms_by_name, our_encodings
from treebias.pretraining.encodings import ENCODINGS

if TYPE_CHECKING:
    from treebias.evaluation.pairs import PairsSource

_MAX_SEED = 2**32 - 1


def _seeds(value: Any) -> list[int]:
    """Accept a count of seeds, or a list of them."""
    given = literal(value)
    if type(given) is int:
        if given > limits.SEEDS:
            raise InputError(
                f"seeds is a count, up to {limits.SEEDS:,}; for one seed, write [{given}]"
            )
        given = range(given)
    wrong = Wanted("a count such as 5, or distinct seeds such as [0, 3]")
    if not isinstance(given, list | tuple | range):
        raise wrong
    if len(given) > limits.SEEDS:
        raise InputError(f"seeds may be up to {limits.SEEDS:,} seeds, not {len(given):,}")
    seeds = [literal(seed) for seed in given]
    are_whole = all(type(seed) is int and 0 <= seed <= _MAX_SEED for seed in seeds)
    if not seeds or not are_whole or len(set(seeds)) < len(seeds):
        raise wrong
    return seeds


def _overrides(value: Any) -> dict[str, Any]:
    given = literal(value)
    if not isinstance(given, Mapping) or any(type(name) is not str for name in given):
        raise Wanted('a dictionary such as {"layers": 3}')
    overrides = {}
    for name, setting in given.items():
        if name in Parameters.model_fields:
            raise InputError(f"{name} is a parameter, so give it by itself and not in overrides")
        # Text is left for the scale to read, since only that knows whether it is a name.
        overrides[name] = setting if isinstance(setting, str) else literal(setting)
    return overrides


def _folder(value: Any) -> Path:
    folder = Path(as_name(value, "a folder")).expanduser().absolute()
    nearest = _nearest(folder)
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed")
    return folder


def _nearest(path: Path) -> Path:
    """Give as much of the path as exists."""
    return next((place for place in (path, *path.parents) if place.exists()), path)


def _writable(folder: Path) -> Path:
    nearest = _nearest(folder)
    if not os.access(nearest, os.W_OK):
        raise InputError(f"you may not write in {nearest}. Choose another folder.")
    return folder


def _has_tasks(folder: Path) -> Path:
    if not any(task_files(folder, task) for task in TASKS):
        raise InputError(f"{folder}: holds no task's files, such as blimp_filtered/*.jsonl")
    return folder


def _sentence(text: str) -> str:
    """Refuse a sentence with more words than there are ids, since each word may need one."""
    words = len(text.split())
    if words > STRUCTURE_VOCABULARY:
        raise InputError(f"sentence may have up to {STRUCTURE_VOCABULARY} words, not {words:,}")
    return text


def _tree(text: str) -> str:
    parse_tree(text)
    return text


def _heads(value: Any) -> Any:
    """Accept a list of heads, or a text such as `2 0 2`."""
    heads = literal(value)
    return str(heads).split() if type(heads) in (str, int) else heads


def _model(value: Any) -> str:
    if not isinstance(value, str | PurePath) or not str(value).strip():
        raise Wanted("one model's name or folder")
    check_model(value)
    return str(value)


def _models(names: tuple[str, ...]) -> list[str]:
    """Check the models, and keep only the first name of one that is named in two ways."""
    models: dict[str, str] = {}
    for name in names:
        models.setdefault(check_model(name), name)
    return list(models.values())


def _arms(names: tuple[str, ...]) -> list[str]:
    """Check the arms, and put `none` first, since every arm is compared with it."""
    arms = list(dict.fromkeys([NO_PRETRAINING, *names]))
    encodings = arms_by_name(arms, our_encodings())  # this loads a user's encodings
    if len(arms) == 1:
        raise InputError("name an arm, such as arc, to compare with none (no pretraining)")
    for name, encoding in encodings.items():
        if name in ENCODINGS and ENCODINGS[name] != encoding:
            raise InputError(f"{name!r} is the paper's arm, so give your Encoding another name")
    return arms


def _questions(names: tuple[str, ...]) -> list[str]:
    from treebias.pretraining.questions import QUESTIONS  # it is slow to import

    return list(check("", Annotated[Names, _some_of(QUESTIONS, "question")], names))


def _starts_like_a_dictionary(value: Any) -> bool:
    return str(value).lstrip().startswith("{")


def _pairs(value: Any) -> "PairsSource":
    from treebias.evaluation.pairs import absolute_source, load_pairs  # it is slow to import

    source = literal(value) if _starts_like_a_dictionary(value) else value
    if not isinstance(source, Mapping):
        source = as_name(source, "a file or folder")
        if _starts_like_a_dictionary(source) and not Path(source).exists():
            raise Wanted('a path, or a dictionary such as {"path": "my.csv", "group": "kind"}')
    absolute = absolute_source(source)
    load_pairs(absolute)
    return absolute


def _glue(value: Any) -> Any:
    """Accept the names of some tasks, true for all seven, or false for none."""
    given = literal(value)
    if given is True:
        return list(GLUE_TASKS)
    if given is False:
        return []
    if not isinstance(given, str | list | tuple):
        raise Wanted('true, false, or a list such as ["rte"]')
    return value


def _some_of(choices: Any, kind: str) -> AfterValidator:
    """Make a check that every name in a list is among the `choices`. It drops repeated names."""
    choice = Annotated[str, one_of(choices, kind)]
    return AfterValidator(lambda names: [check("", choice, name) for name in dict.fromkeys(names)])


def _treebank(value: Any) -> TreebankSource:
    """Accept a catalogue name, a path or named splits. A folder called 2024 stays a name."""
    source = literal(value) if _starts_like_a_dictionary(value) else value
    if isinstance(source, PurePath) or type(source) is int:
        source = as_name(source)
    is_name = isinstance(source, str) and source.strip() and not _starts_like_a_dictionary(source)
    if not is_name and not isinstance(source, Mapping):
        raise Wanted('a name, a path, or splits such as {"test": "a.mrg"}')
    check_treebank(source)
    return dict(source) if isinstance(source, Mapping) else str(source)


def _treebanks(value: Any) -> dict[str, TreebankSource]:
    by_language = literal(value)
    if not isinstance(by_language, Mapping) or not all(
        type(language) is str and language.strip() for language in by_language
    ):
        raise Wanted('a dictionary such as {"Chinese": "sinica"}')
    if ENGLISH in (language.strip().title() for language in by_language):
        raise InputError("give the English treebank as `treebank`")
    return {
        language: check(f"other_treebanks[{language!r}]", _Treebank, treebank)
        for language, treebank in by_language.items()
    }


def _check_sources(scale: Scale) -> None:
    """Check that the data which a scale names are known or are there, without reading them."""
    for formalism in ("constituency", "dependency"):
        test = partial(_check_training_treebank, formalism)
        _check_setting(f"{formalism}_treebank", test, scale.treebank(formalism))
    _check_setting("text_tokenizer", check_source, scale.text_tokenizer)
    for setting in ("text", "lm_text"):
        paths = set()
        for source in scale.texts(setting):
            _check_setting(setting, check_text, source)
            if isinstance(source, Mapping):
                continue
            path = Path(source).expanduser().resolve()
            if path in paths:
                raise InputError(f"{setting} names {source} twice. Keep one of them.")
            paths.add(path)


def _check_setting(setting: str, test: Callable[[Any], object], value: Any) -> None:
    """Run a test on a value, and name the setting in any error."""
    check(setting, Annotated[Any, AfterValidator(test)], value)


def _check_training_treebank(formalism: str, treebank: Any) -> None:
    if isinstance(treebank, Mapping):
        check_treebank(treebank, ["train"])
    elif treebank != wikipedia.NAME:
        locate(treebank, formalism, also=[wikipedia.NAME])


_OrNone = BeforeValidator(lambda value: None if literal(value) is None else value)
_Text = Annotated[str, Field(pattern=r"\S")]
_Folder = Annotated[Path, BeforeValidator(_folder)]
_Treebank = Annotated[Any, BeforeValidator(_treebank)]


class Parameters(Checked, frozen=True):
    """These are all the parameters. Each notebook explains those that it takes."""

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
        Annotated[Names, Field(min_length=1), AfterValidator(_questions)] | None, _OrNone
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
    whole_sentences: Flag = False
    reverse_tokens: Flag = False

    @model_validator(mode="after")
    def _make_a_tree(self) -> Self:
        if {"sentence", "word_heads"} <= self.model_fields_set:
            try:
                DependencyTree(tuple(self.sentence.split()), tuple(self.word_heads))
            except InputError as error:
                raise InputError(f"sentence and word_heads make no tree: {error}") from None
        return self


def check_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Give each value in its proper type. `scale` becomes a `Scale`, with its `overrides`."""
    parameters = Parameters(**given)
    checked = {name: getattr(parameters, name) for name in given}
    if "scale" in checked:
        checked["scale"] = get_scale(parameters.scale, parameters.overrides)
        _check_sources(checked["scale"])
    return checked
