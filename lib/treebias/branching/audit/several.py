"""This audits several methods and models on several treebanks, all on the same sentences."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from treebias.branching.audit import audit, is_name_or_folder, load_named
from treebias.branching.audit.labels import label_of, label_of_treebank, refuse_urls
from treebias.branching.audit.result import Audit
from treebias.branching.audit.tables import UNNAMED, Audits
from treebias.branching.user_functions import Function, UserFunction
from treebias.core.errors import InputError, unknown_name
from treebias.core.parsers import PARSERS, is_blind
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, check_treebank

Arguments = dict[str, Any]  # of `audit`
Run = tuple[str, str]  # the names of a method, and of one of the `models` if any are given

_ARGUMENTS = [name for name in inspect.signature(audit).parameters if name != "treebank"]
_MODEL_ARGUMENTS = ("model", "feature", "weights", "layer", "head", "pooling", "sentences")


def audit_all(
    treebanks: TreebankSource | Sequence[TreebankSource] | Mapping[str, TreebankSource],
    methods: Sequence[Function | None] | Mapping[str, Mapping[str, Any]],
    models: Sequence[Any] | Mapping[str, Any] | None = None,
    **options: Any,
) -> Audits:
    """Audit each method on each treebank. Both are lists, or dictionaries that name them.

    In a list, a method is a parser. In a dictionary, it is arguments of `audit`, as `options` are.
    Given `models`, likewise as a list or by name, each method is audited on each of them.
    """
    refuse_urls([treebanks, methods, models, options])
    if _is_one_treebank_by_split(treebanks):
        sources = _by_name("treebank", [treebanks], _name_of_treebank)
    else:
        sources = _by_name("treebank", treebanks, _name_of_treebank)

    # Every name is checked first, so that a mistake costs no time.
    arguments_by_method = {}
    for name, method in _by_name("method", methods, _name_of_parser).items():
        given = dict(method) if isinstance(method, Mapping) else {"parser": method}
        arguments_by_method[name] = options | given
        for argument in arguments_by_method[name]:
            if argument not in _ARGUMENTS:
                raise unknown_name("argument of audit", argument, _ARGUMENTS)
    for source in sources.values():
        check_treebank(source, needed=())
    if len(arguments_by_method) > 1:
        for arguments in arguments_by_method.values():
            _drop_unread_model(arguments)
    runs = _runs(arguments_by_method, models)
    costliest = _costliest(runs) if len(runs) > 1 else None

    audits, names = {}, {}
    for treebank, source in sources.items():
        for (method, model), result in _audit_alike(source, runs, costliest).items():
            key = treebank, f"{model}, {method}" if model else method
            audits[key] = result
            names[key] = method, model or result.model or ""
    return Audits(audits, names)


def _runs(methods: dict[str, Arguments], models: Any) -> dict[Run, Arguments]:
    """Pair each method with each of the `models`. A baseline that reads no model comes once."""
    if models is None:
        return {(method, ""): arguments for method, arguments in methods.items()}
    if any(arguments.get("model") is not None for arguments in methods.values()):
        raise InputError("Both `model` and `models` are given. Give only one of the two.")
    runs, baselines = {}, {}
    for name, model in _by_name("model", models, _name_of_model).items():
        for method, arguments in methods.items():
            with_model = arguments | {"model": model}
            _drop_unread_model(with_model)
            if "model" in with_model:
                runs[method, name] = with_model
            else:
                baselines[method, ""] = with_model
    return runs | baselines


def _audit_alike(
    treebank: TreebankSource, methods: dict[Run, Arguments], costliest: Run | None
) -> dict[Run, Audit]:
    """Audit each method on the sentences that the `costliest` one has time for."""
    if costliest is None:
        return {name: audit(treebank, **arguments) for name, arguments in methods.items()}
    first = audit(treebank, **methods[costliest])
    same_sentences: Arguments = {"sentences": first}
    audits = {}
    for name, arguments in methods.items():
        if name == costliest:
            audits[name] = first
        else:
            audits[name] = audit(treebank, **arguments | same_sentences)
    return audits


def _drop_unread_model(arguments: Arguments) -> None:
    """Leave the model out for a baseline such as RIGHT-B, whose parser reads no features."""
    parser = PARSERS.get(str(arguments.get("parser")).lower())
    if parser and is_blind(parser) and arguments.get("model"):
        for name in _MODEL_ARGUMENTS:
            arguments.pop(name, None)


def _costliest(methods: dict[Run, Arguments]) -> Run | None:
    """Name the slowest of the methods that run a real model. Loading each one also checks it."""
    costs = {}
    for name, arguments in methods.items():
        if named := load_named(**arguments):
            costs[name] = (named.masks, named.models[0].size)
    return max(costs, key=costs.__getitem__, default=None)


def _is_one_treebank_by_split(treebanks: object) -> bool:
    if not isinstance(treebanks, Mapping) or not treebanks:
        return False
    return all(name in SPLIT_NAMES for name in treebanks)


def _name_of_treebank(source: TreebankSource) -> str:
    return "your treebank" if isinstance(source, Mapping) else label_of_treebank(source)


def _name_of_model(model: Any) -> str:
    if isinstance(model, list | tuple):  # a model with its twin
        return " and ".join(dict.fromkeys(map(_name_of_model, model)))
    return label_of(model) if is_name_or_folder(model) else UserFunction.find("model", model).name


def _name_of_parser(parser: Function | None) -> str:
    if parser is None:
        return UNNAMED
    if isinstance(parser, str) and parser.lower() in PARSERS:
        return PARSERS[parser.lower()].name
    return UserFunction.find("parser", parser, list(PARSERS)).name


def _by_name(kind: str, given: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    """Turn one thing, a list or a dictionary into a dictionary. Equal names get a number."""
    if isinstance(given, Mapping):
        items = list(given.values())
        names = [label_of(name) for name in given]
    else:
        items = list(given) if isinstance(given, list | tuple) else [given]
        names = [name_of(item) for item in items]
    if not items:
        raise InputError(f"There is no {kind} to audit. Give at least one.")

    by_name = {}
    for number, (name, item) in enumerate(zip(names, items, strict=True), 1):
        unique_name = f"{name} ({number})" if names.count(name) > 1 else name
        by_name[unique_name] = item
    return by_name
