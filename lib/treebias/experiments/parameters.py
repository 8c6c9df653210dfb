"""The parameters that notebooks take, checked the same way however a notebook is started."""

import ast
import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PurePath
from typing import Any

from treebias.branching.features import POOLINGS
from treebias.branching.scoring import LEVELS, PROTOCOLS
from treebias.corpora import wikipedia
from treebias.corpora.locate import locate
from treebias.corpora.text import check_text
from treebias.corpora.treebanks import TreebankSource, check_treebank
from treebias.encoding import ENCODINGS
from treebias.errors import InputError, unknown_name
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.layout import TASKS, task_files
from treebias.experiments.questions import QUESTIONS
from treebias.experiments.scales import SCALES, Scale, get_scale
from treebias.trees import DependencyTree, parse_tree

_MAX_SEED = 2**32 - 1
_MAX_SEEDS = 1000
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def check_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each value in its proper type. `scale` becomes a `Scale`, with `overrides` applied."""
    for name in given:
        if name not in _CHECKS:
            raise unknown_name("parameter", name, _CHECKS)
    checked = {name: _CHECKS[name](name, value) for name, value in given.items()}
    if "scale" in checked:
        checked["scale"] = _scale(checked["scale"], checked.get("overrides", {}))
    if "sentence" in checked and "word_heads" in checked:
        try:
            DependencyTree(tuple(checked["sentence"].split()), tuple(checked["word_heads"]))
        except InputError as error:
            raise InputError(f"sentence and word_heads make no tree: {error}") from None
    return checked


def literal(value: Any) -> Any:
    """What a string from a command line spells: `-p` passes `false` and `[1,2]` as strings."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    try:
        return ast.literal_eval(value.strip())
    except (ValueError, SyntaxError, TypeError):
        return value


def setting_value(name: str, text: str) -> Any:
    """A scale setting from the command line. A folder called 2024 stays a name."""
    is_name = isinstance(getattr(SCALES["laptop"], name), str | tuple)
    return text if is_name and not text.startswith("[") else literal(text)


def _scale(name: str, overrides: Mapping[str, Any]) -> Scale:
    scale = get_scale(name, overrides)
    for formalism in ("constituency", "dependency"):
        if (treebank := getattr(scale, f"{formalism}_treebank")) != wikipedia.NAME:
            locate(treebank, formalism, also=[wikipedia.NAME])
    for source in (*scale.text, *scale.lm_text):
        check_text(source)
    return scale


def _refuse(name: str, wanted: str, value: Any) -> InputError:
    return InputError(f"{name} must be {wanted}, not {value!r}")


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise _refuse(name, "some text", value)
    return value


def _flag(name: str, value: Any) -> bool:
    if not isinstance(flag := literal(value), bool):
        raise _refuse(name, "true or false", value)
    return flag


def _whole(least: int, most: int) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        if type(number := literal(value)) is not int or not least <= number <= most:
            raise _refuse(name, f"a whole number from {least} to {most:,}", value)
        return number

    return check


def _numbers(name: str, value: Any) -> list[int]:
    numbers = literal(value)
    if isinstance(numbers, str | int):
        numbers = [literal(part) for part in str(numbers).split()]
    if not isinstance(numbers, list | tuple | range) or any(type(n) is not int for n in numbers):
        raise _refuse(name, "a list of whole numbers", value)
    return list(numbers)


def _seeds(name: str, value: Any) -> list[int] | None:
    if (parsed := literal(value)) is None:
        return None
    seeds = list(range(parsed)) if type(parsed) is int and parsed <= _MAX_SEEDS else parsed
    if (
        not isinstance(seeds, list | tuple | range)
        or any(type(seed) is not int or not 0 <= seed <= _MAX_SEED for seed in seeds)
        or not 0 < len(seeds) == len(set(seeds))
    ):
        raise _refuse(name, "a count such as 5, or distinct seeds such as [0, 3]", value)
    return list(seeds)


def _overrides(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(overrides := literal(value), Mapping):
        raise _refuse(name, 'a dictionary such as {"layers": 3}', value)
    return dict(overrides)


def _folder(name: str, value: Any) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | PurePath) and type(value) is not int:
        raise _refuse(name, "a folder", value)
    return Path(str(value)).expanduser().absolute()


def _tree(name: str, value: Any) -> str:
    parse_tree(_text(name, value))
    return str(value)


def _one_of(choices: Collection[str]) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if _text(name, value) not in choices:
            raise unknown_name(name, value, choices)
        return str(value)

    return check


def _number(name: str, value: Any) -> float:
    if type(number := literal(value)) not in (int, float) or not math.isfinite(number):
        raise _refuse(name, "a number", value)
    return float(number)


def _names(name: str, value: Any) -> list[str]:
    names = literal(value) if str(value).startswith("[") else value
    names = names if isinstance(names, list | tuple) else [names]
    if not all(isinstance(item, str | PurePath) and str(item).strip() for item in names):
        raise _refuse(name, "a name or a list of names", value)
    return list(dict.fromkeys(map(str, names)))


def _optional_text(name: str, value: Any) -> str | None:
    if literal(value) is None:
        return None
    return _text(name, str(value) if isinstance(value, PurePath) else value)


def _task_data(name: str, value: Any) -> Path | None:
    folder = None if literal(value) is None else _folder(name, value)
    if folder and not any(task_files(folder, task) for task in TASKS):
        raise InputError(f"{folder}: holds no task's files, such as blimp_filtered/*.jsonl")
    return folder


def _glue(name: str, value: Any) -> list[str]:
    """True stands for all seven tasks."""
    if isinstance(flag := literal(value), bool):
        return list(GLUE_TASKS) * flag
    return [_one_of(GLUE_TASKS)("(Super)GLUE task", task) for task in _names(name, value)]


def _questions(name: str, value: Any) -> list[str] | None:
    if literal(value) is None:
        return None
    if not (names := _names(name, value)):
        raise _refuse(name, 'a list such as ["muon"], or None for all', value)
    return [_one_of(QUESTIONS)("question", question) for question in names]


def _treebank(name: str, value: Any) -> TreebankSource:
    """A folder called 2024 stays a name."""
    source = literal(value) if str(value).lstrip().startswith("{") else value
    source = str(source) if isinstance(source, PurePath) or type(source) is int else source
    check_treebank(source)
    return dict(source) if isinstance(source, Mapping) else str(source)


def _treebanks(name: str, value: Any) -> dict[str, TreebankSource]:
    named = literal(value)
    if not isinstance(named, Mapping) or not all(isinstance(key, str) for key in named):
        raise _refuse(name, 'a dictionary such as {"Chinese": "sinica"}', value)
    if "English" in named:
        raise InputError(f"give the English treebank as `treebank`, not in `{name}`")
    return {language: _treebank(name, source) for language, source in named.items()}


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "scale": _text,
    "overrides": _overrides,
    "seeds": _seeds,
    "recompute": _flag,
    "out_dir": _folder,
    "seed": _whole(0, _MAX_SEED),
    "steps": _whole(1, 10**9),
    "encoding": _one_of(ENCODINGS),
    "questions": _questions,
    "tree": _tree,
    "sentence": _text,
    "word_heads": _numbers,
    "treebank": _treebank,
    "other_treebanks": _treebanks,
    "protocol": _one_of(PROTOCOLS),
    "level": _one_of(LEVELS),
    "keep_punctuation": _flag,
    "mirrored": _flag,
    "pooling": _one_of(POOLINGS),
    "right_bias": _number,
    "models": _names,
    "model": _optional_text,
    "own_sentence": _optional_text,
    "task_data": _task_data,
    "glue": _glue,
    "sample": _whole(1, 10**9),
}
