"""This audits several methods on several treebanks, and shows them in one table and one figure."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from treebias.branching.audit import audit, load_named
from treebias.branching.audit.labels import label_of, refuse_urls
from treebias.branching.audit.result import NOTHING_TO_PLOT, Audit
from treebias.branching.user_functions import Function, UserFunction
from treebias.core.errors import InputError, unknown_name
from treebias.core.parsers import PARSERS, is_blind
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, check_treebank
from treebias.engine.jobs.messages import note

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Arguments = dict[str, Any]  # of `audit`

_ARGUMENTS = [name for name in inspect.signature(audit).parameters if name != "treebank"]
_MODEL_ARGUMENTS = ("model", "feature", "weights", "layer", "head", "pooling", "sentences")


@dataclass(frozen=True, repr=False)
class Audits:
    """This holds several audits. Each table begins with the columns `treebank` and `method`."""

    audits: dict[tuple[str, str], Audit]  # by treebank and method

    def __repr__(self) -> str:
        from treebias.show.tables import as_plain

        lines = [as_plain(self.for_reading()), "Intervals are 95%."]
        for (treebank, method), result in self.audits.items():
            title = f"{treebank}, {method}: {result._name} ({result.part}); {result.protocol}"
            lines += ["", title, result.explanation]
        return "\n".join(lines)

    def table(self) -> "pd.DataFrame":
        """Give a row for each audit, with its F1, its gap, its own F1 and its biased factors."""
        return self._stack_each(_row_of)

    def for_reading(self) -> "pd.DataFrame":
        """Give the `table` rounded, with each interval in one cell."""
        from treebias.show.tables import interval_text

        rows = self.table()
        table = rows[["treebank", "method", "sentences"]].copy()
        table["L"] = rows.original.round(2)
        table["L′"] = rows.reversed.round(2)
        table["gap"] = list(map(interval_text, rows.gap, rows.low, rows.high))
        table.loc[rows.by_construction, "gap"] = "0 by construction"
        if rows.own.notna().any():
            table["own F1"] = list(map(interval_text, rows.own, rows.own_low, rows.own_high))
        table["biased"] = rows.factors
        return table

    def by_sentence(self) -> "pd.DataFrame":
        """Give each sentence's F1 in each audit."""
        return self._stack_each(Audit.by_sentence)

    def by_length(self) -> "pd.DataFrame":
        """Give each audit's gap in each band of lengths."""
        return self._stack_each(Audit.by_length)

    def differences(self) -> "pd.DataFrame":
        """Test every two methods on a treebank, with no correction for multiple comparisons."""
        import pandas as pd

        tests = {}
        for (treebank, method), (other_treebank, other_method) in combinations(self.audits, 2):
            if treebank != other_treebank:
                continue
            first, second = self.audits[treebank, method], self.audits[treebank, other_method]
            if first.interval and second.interval:
                try:
                    tests[treebank, method, other_method] = first.against(second)
                except InputError as error:
                    note(f"{treebank}, {method} against {other_method}: {error}")
        if not tests:
            return pd.DataFrame()
        return _stacked(tests, ["treebank", "method", "against"])

    def plot(self, column: bool = False) -> "Figure":
        """Draw the gap of each audit. With `column`, the figure fits one column of a paper."""
        from treebias.branching.figures import plot_gaps
        from treebias.show.manuscript import drawn

        rows = self.table().dropna(subset="gap")
        if rows.empty:
            raise InputError(NOTHING_TO_PLOT)
        names = rows.method
        if rows.treebank.nunique() > 1:
            names = rows.treebank + ": " + rows.method
        # The punctuation tags in brackets differ between treebanks, and are left out.
        protocols = [result.protocol.partition(" (")[0] for result in self.audits.values()]
        footer = "; ".join(dict.fromkeys(protocols))
        return drawn(lambda: plot_gaps(rows.assign(name=names)), column, footer)

    def _stack_each(self, table_of: Callable[[Audit], "pd.DataFrame"]) -> "pd.DataFrame":
        tables = {names: table_of(result) for names, result in self.audits.items()}
        return _stacked(tables, ["treebank", "method"])


def audit_all(
    treebanks: TreebankSource | Sequence[TreebankSource] | Mapping[str, TreebankSource],
    methods: Sequence[Function | None] | Mapping[str, Mapping[str, Any]],
    **options: Any,
) -> Audits:
    """Audit each method on each treebank. Both are lists, or dictionaries that name them.

    In a list, a method is a parser. In a dictionary, it is arguments of `audit`, as `options` are.
    """
    refuse_urls([treebanks, methods, options])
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
    costliest = None
    if len(arguments_by_method) > 1:
        for arguments in arguments_by_method.values():
            _drop_unread_model(arguments)
        costliest = _costliest(arguments_by_method)

    audits = {}
    for treebank, source in sources.items():
        for name, result in _audit_alike(source, arguments_by_method, costliest).items():
            audits[treebank, name] = result
    return Audits(audits)


def _audit_alike(
    treebank: TreebankSource, methods: dict[str, Arguments], costliest: str | None
) -> dict[str, Audit]:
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


def _costliest(methods: dict[str, Arguments]) -> str | None:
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
    return "your treebank" if isinstance(source, Mapping) else label_of(source)


def _name_of_parser(parser: Function | None) -> str:
    if parser is None:
        return "your method"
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


def _row_of(result: Audit) -> "pd.DataFrame":
    import pandas as pd

    numbers: dict[str, float | None] = {
        "original": result.original,
        "reversed": result.reversed,
        "gap": result.gap,
    }
    numbers["low"], numbers["high"] = result.interval or (None, None)
    numbers["own"] = result.own
    numbers["own_low"], numbers["own_high"] = result.own_interval or (None, None)
    return pd.DataFrame([numbers], dtype=float).assign(
        by_construction=result.by_construction,
        sentences=result.sentences,
        factors=", ".join(result.factors or ()),
        choices="; ".join(dict.fromkeys(result.choices or ())),
    )


def _stacked(tables: Mapping[Any, "pd.DataFrame"], names: list[str]) -> "pd.DataFrame":
    """Join tables below each other. The parts of their keys become columns with these names."""
    import pandas as pd

    return pd.concat(tables, names=names).reset_index(names).reset_index(drop=True)
