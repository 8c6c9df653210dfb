"""Several treebanks and methods in one call, as one table and one figure."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from treebias.branching.audit import audit, find_named
from treebias.branching.audit.labels import label_of, refuse_urls
from treebias.branching.audit.result import Audit
from treebias.branching.user_functions import Function, Own
from treebias.core.errors import InputError, unknown_name
from treebias.core.parsers import PARSERS, is_blind
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, check_treebank
from treebias.engine.jobs.messages import note

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_ARGUMENTS = [name for name in inspect.signature(audit).parameters if name != "treebank"]
_OF_A_MODEL = ("model", "feature", "weights", "layer", "head", "pooling", "sentences")


@dataclass(frozen=True, repr=False)
class Audits:
    """Each table is that of an `Audit`, after the columns `treebank` and `method`."""

    audits: dict[tuple[str, str], Audit]  # by treebank and method

    def __repr__(self) -> str:
        from treebias.show.tables import as_plain

        lines = [as_plain(self.for_reading()), "Intervals are 95%."]
        for (treebank, method), own in self.audits.items():
            lines += [
                "",
                f"{treebank}, {method}: {own._name} ({own.part}); {own.protocol}",
                own.explanation,
            ]
        return "\n".join(lines)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        def row(found: Audit) -> "pd.DataFrame":
            ends = (*(found.interval or [None] * 2), found.own, *(found.own_interval or [None] * 2))
            names = ["original", "reversed", "gap", "low", "high", "own", "own_low", "own_high"]
            numbers = pd.DataFrame(
                [(found.original, found.reversed, found.gap, *ends)], columns=names, dtype=float
            )
            return numbers.assign(
                by_construction=found.by_construction,
                sentences=found.sentences,
                factors=", ".join(found.factors or ()),
                choices="; ".join(dict.fromkeys(found.choices or ())),
            )

        return self._each(row)

    def for_reading(self) -> "pd.DataFrame":
        """`table`, rounded, with each interval in one cell."""
        from treebias.show.tables import interval_text

        rows = self.table()
        gaps = map(interval_text, rows.gap, rows.low, rows.high)
        table = rows[["treebank", "method", "sentences"]].assign(
            **{"L": rows.original.round(2), "L′": rows.reversed.round(2)},
            gap=[
                "0 by construction" if z else gap
                for z, gap in zip(rows.by_construction, gaps, strict=True)
            ],
        )
        if rows.own.notna().any():
            table["own F1"] = list(map(interval_text, rows.own, rows.own_low, rows.own_high))
        return table.assign(**{"biased": rows.factors})

    def by_sentence(self) -> "pd.DataFrame":
        return self._each(Audit.by_sentence)

    def by_length(self) -> "pd.DataFrame":
        return self._each(Audit.by_length)

    def differences(self) -> "pd.DataFrame":
        """A paired test of every two methods on a treebank, not corrected for their number."""
        import pandas as pd

        tests = {}
        for (a, first), (b, second) in combinations(self.audits.items(), 2):
            if a[0] == b[0] and first.interval and second.interval:
                try:
                    tests[*a, b[1]] = first.against(second)
                except InputError as error:
                    note(f"{a[0]}, {a[1]} against {b[1]}: {error}")
        return _stacked(tests, ["treebank", "method", "against"]) if tests else pd.DataFrame()

    def plot(self, column: bool = False) -> "Figure":
        from treebias.branching.figures import plot_gaps
        from treebias.show.manuscript import drawn

        rows = self.table().dropna(subset="gap")
        if rows.empty:
            raise InputError("there is no F1 to plot, as this protocol counts no bracket here")
        names = rows.method if rows.treebank.nunique() == 1 else rows.treebank + ": " + rows.method
        protocols = dict.fromkeys(own.protocol.partition(" (")[0] for own in self.audits.values())
        return drawn(lambda: plot_gaps(rows.assign(name=names)), column, "; ".join(protocols))

    def _each(self, table_of: Callable[[Audit], "pd.DataFrame"]) -> "pd.DataFrame":
        return _stacked(
            {names: table_of(own) for names, own in self.audits.items()}, ["treebank", "method"]
        )


def audit_all(
    treebanks: TreebankSource | Sequence[TreebankSource] | Mapping[str, TreebankSource],
    methods: Sequence[Function | None] | Mapping[str, Mapping[str, Any]],
    **options: Any,
) -> Audits:
    """`audit` of each method on each treebank. Both are lists, or dictionaries that name them.

    In a list, a method is a parser. In a dictionary, it is arguments of `audit`, as `options` are.
    """
    refuse_urls([treebanks, methods, options])
    is_splits = (
        isinstance(treebanks, Mapping) and treebanks and treebanks.keys() <= SPLIT_NAMES.keys()
    )
    sources = _by_name(
        "treebank",
        [treebanks] if is_splits else treebanks,
        lambda source: "your treebank" if isinstance(source, Mapping) else label_of(source),
    )
    ways = _by_name("method", methods, _name_of)
    ways = {
        name: options | dict(way if isinstance(way, Mapping) else {"parser": way})
        for name, way in ways.items()
    }
    for name in (name for way in ways.values() for name in way if name not in _ARGUMENTS):
        raise unknown_name("argument of audit", name, _ARGUMENTS)
    for source in sources.values():
        check_treebank(source, needed=())
    leader = _leader(ways)
    audits = {}
    for treebank, source in sources.items():
        first = {leader: audit(source, **ways[leader])} if leader else {}
        alike = {"sentences": first[leader]} if leader else {}
        for name, way in ways.items():
            audits[treebank, name] = first.get(name) or audit(source, **way | alike)
    return Audits(audits)


def _leader(ways: dict[str, dict[str, Any]]) -> str:
    """The costliest on a named model, whose sentences all then score. This also checks each."""
    if len(ways) == 1:
        return ""
    for way in ways.values():
        if (parser := PARSERS.get(str(way.get("parser")).lower())) and is_blind(parser):
            for name in _OF_A_MODEL if way.get("model") else ():  # a baseline needs none
                way.pop(name, None)
    costs = {
        name: (named.masks, named.models[0].size)
        for name, way in ways.items()
        if (named := find_named(**way))
    }
    return max(costs, key=costs.__getitem__, default="")


def _name_of(parser: Function | None) -> str:
    if isinstance(parser, str) and parser.lower() in PARSERS:
        return PARSERS[parser.lower()].name
    return "your method" if parser is None else Own.find("parser", parser, list(PARSERS)).name


def _by_name(kind: str, given: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    items = given if isinstance(given, list | tuple | Mapping) else [given]
    if not items:
        raise InputError(f"there is no {kind} to audit")
    if isinstance(items, Mapping):
        names, items = list(map(label_of, items)), list(items.values())
    else:
        names = list(map(name_of, items))
    names = [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
    return dict(zip(names, items, strict=True))


def _stacked(tables: Mapping[Any, "pd.DataFrame"], names: list[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(tables, names=names).reset_index(names).reset_index(drop=True)
