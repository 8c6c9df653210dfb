"""The parameters that notebooks take, checked the same way however a notebook is started."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from treebias import values
from treebias.branching.features import POOLINGS
from treebias.branching.languages import ENGLISH
from treebias.branching.scoring import LEVELS, PROTOCOLS
from treebias.corpora import wikipedia
from treebias.corpora.locate import locate
from treebias.corpora.splits import SPLITS
from treebias.corpora.text import check_text
from treebias.corpora.treebanks import TreebankSource, check_treebank
from treebias.errors import FormatError, InputError, unknown_name
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.layout import TASKS, task_files
from treebias.pretraining.encodings import ENCODINGS, STRUCTURE_VOCABULARY
from treebias.pretraining.questions import QUESTIONS
from treebias.study.scales import SCALES, Scale, get_scale
from treebias.training.model_source import check_model, check_source
from treebias.trees import DependencyTree, parse_tree
from treebias.values import literal, plain, refusal

_MAX_SEED = 2**32 - 1
_MAX_SEEDS = 1000


def check_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each value in its proper type. `scale` becomes a `Scale`, with `overrides` applied."""
    for name in given:
        if name not in _CHECKS:
            raise unknown_name("parameter", name, _CHECKS)
    checked = {name: _CHECKS[name](name, plain(value)) for name, value in given.items()}
    if "scale" in checked:
        checked["scale"] = _scale(checked["scale"], checked.get("overrides", {}))
    if "sentence" in checked and "word_heads" in checked:
        try:
            DependencyTree(tuple(checked["sentence"].split()), tuple(checked["word_heads"]))
        except InputError as error:
            raise InputError(f"sentence and word_heads make no tree: {error}") from None
    return checked


def setting_value(name: str, text: str) -> Any:
    """A scale setting from the command line. A folder called 2024 stays a name."""
    is_name = isinstance(getattr(SCALES["laptop"], name), str | tuple)
    return text if is_name and not text.startswith(("[", "{")) else literal(text)


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Say which parameter it was, where a message names only a file or a corpus."""
    try:
        yield
    except FormatError:
        raise  # callers read its file and line
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _scale(name: str, overrides: Mapping[str, Any]) -> Scale:
    scale = get_scale(name, overrides)
    for formalism in ("constituency", "dependency"):
        with _about(f"{formalism}_treebank"):
            if isinstance(treebank := scale.treebank(formalism), Mapping):
                check_treebank(treebank, SPLITS)
            elif treebank != wikipedia.NAME:
                locate(treebank, formalism, also=[wikipedia.NAME])
    with _about("text_tokenizer"):
        check_source(scale.text_tokenizer)
    for setting in ("text", "lm_text"):
        seen = set()
        for source in getattr(scale, setting):
            values.not_a_list(setting, source)
            with _about(setting):
                check_text(source)
            if (place := Path(source).expanduser().resolve()) in seen:
                raise InputError(f"{setting} names {source} twice")
            seen.add(place)
    return scale


def _seeds(name: str, value: Any) -> list[int] | None:
    if (parsed := literal(value)) is None:
        return None
    if type(parsed) is int and parsed > _MAX_SEEDS:
        raise InputError(f"{name} is a count, up to {_MAX_SEEDS:,}; for one seed, write [{parsed}]")
    seeds = range(parsed) if type(parsed) is int else parsed
    seeds = [*map(plain, seeds)] if isinstance(seeds, list | tuple | range) else None
    if (
        seeds is None
        or any(type(seed) is not int or not 0 <= seed <= _MAX_SEED for seed in seeds)
        or not 0 < len(seeds) == len(set(seeds))
    ):
        raise refusal(name, "a count such as 5, or distinct seeds such as [0, 3]", value)
    return seeds


def _overrides(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(overrides := literal(value), Mapping) or not all(
        isinstance(setting, str) for setting in overrides
    ):
        raise refusal(name, 'a dictionary such as {"layers": 3}', value)
    for setting in overrides:
        if setting in _CHECKS:
            raise InputError(f"{setting} is a parameter of its own, and does not go in {name}")
    return {setting: plain(own) for setting, own in overrides.items()}


def _sentence(name: str, value: Any) -> str:
    """Each word may lie at a depth of its own, and so need an id of its own."""
    if (words := len(values.some_text(name, value).split())) > STRUCTURE_VOCABULARY:
        raise InputError(f"{name} may have up to {STRUCTURE_VOCABULARY} words, not {words:,}")
    return str(value)


def _tree(name: str, value: Any) -> str:
    parse_tree(values.some_text(name, value))
    return str(value)


def _models(name: str, value: Any) -> list[str]:
    """Each once, though it be named in two ways."""
    models: dict[str, str] = {}
    for model in values.name_list(name, value):
        with _about(name):
            models.setdefault(check_model(model), model)
    return list(models.values())


def _model(name: str, value: Any) -> str | None:
    if literal(value) is None:
        return None
    if not values.is_name(value):
        raise refusal(name, "one model's name or folder", value)
    with _about(name):
        check_model(str(value))
    return str(value)


def _task_data(name: str, value: Any) -> Path | None:
    folder = None if literal(value) is None else values.any_folder(name, value)
    with _about(name):
        if folder and not any(task_files(folder, task) for task in TASKS):
            raise InputError(f"{folder}: holds no task's files, such as blimp_filtered/*.jsonl")
    return folder


def _glue(name: str, value: Any) -> list[str]:
    """True stands for all seven tasks."""
    if isinstance(flag := literal(value), bool):
        return list(GLUE_TASKS) * flag
    if not isinstance(flag, str | list | tuple):
        raise refusal(name, 'true, false, or a list such as ["rte"]', value)
    return [
        values.one_of(GLUE_TASKS)("(Super)GLUE task", task)
        for task in values.name_list(name, value)
    ]


def _questions(name: str, value: Any) -> list[str] | None:
    if literal(value) is None:
        return None
    if not (names := values.name_list(name, value)):
        raise refusal(name, 'a list such as ["muon"], or None for all', value)
    return [values.one_of(QUESTIONS)("question", question) for question in names]


def _treebank(name: str, value: Any) -> TreebankSource:
    """A folder called 2024 stays a name."""
    source = literal(value) if str(value).lstrip().startswith("{") else value
    source = str(source) if isinstance(source, PurePath) or type(source) is int else source
    is_name = isinstance(source, str) and source.strip() and not source.lstrip().startswith("{")
    if not is_name and not isinstance(source, Mapping):
        raise refusal(name, 'a name, a path, or splits such as {"test": "a.mrg"}', value)
    with _about(name):
        check_treebank(source)
    return dict(source) if isinstance(source, Mapping) else str(source)


def _treebanks(name: str, value: Any) -> dict[str, TreebankSource]:
    named = literal(value)
    if not isinstance(named, Mapping) or not all(
        isinstance(key, str) and key.strip() for key in named
    ):
        raise refusal(name, 'a dictionary such as {"Chinese": "sinica"}', value)
    if ENGLISH in (language.strip().title() for language in named):
        raise InputError(f"give the English treebank as `treebank`, not in `{name}`")
    return {language: _treebank(f"{name}[{language!r}]", own) for language, own in named.items()}


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "scale": values.one_of(SCALES),
    "overrides": _overrides,
    "seeds": _seeds,
    "recompute": values.true_or_false,
    "out_dir": values.writable_folder,
    "seed": values.whole(0, _MAX_SEED),
    "steps": values.whole(1, 10**9),
    "encoding": values.one_of(ENCODINGS),
    "questions": _questions,
    "tree": _tree,
    "sentence": _sentence,
    "word_heads": values.whole_numbers,
    "treebank": _treebank,
    "other_treebanks": _treebanks,
    "protocol": values.one_of(PROTOCOLS),
    "level": values.one_of(LEVELS),
    "keep_punctuation": values.true_or_false,
    "mirrored": values.true_or_false,
    "pooling": values.one_of(POOLINGS),
    "right_bias": values.finite_number,
    "models": _models,
    "model": _model,
    "own_sentence": values.optional_text,
    "task_data": _task_data,
    "glue": _glue,
    "sample": values.whole(1, 10**9),
}
