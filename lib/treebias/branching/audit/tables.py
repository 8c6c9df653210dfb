"""`Audits` shows several audits in one table and one figure, for a terminal or for a paper."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treebias.branching.audit.result import NOTHING_TO_PLOT, Audit, row_of
from treebias.core.errors import InputError
from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.messages import note

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

UNNAMED = "your method"  # whose parser was not given

Key = tuple[
    str, str
]  # a treebank, and a method, which follows its model's name if there are several


@dataclass(frozen=True, repr=False)
class Audits:
    """This holds several audits. Each table begins with the columns `treebank` and `method`.

    A column `model` follows them if any model was given by name or folder.
    """

    audits: dict[Key, Audit]
    _names: dict[Key, tuple[str, str]]  # of each one's method and model

    def __repr__(self) -> str:
        from treebias.show.tables import as_plain

        lines = [as_plain(self.for_reading()), self._legend()]
        for (treebank, _), result in self.audits.items():
            title = f"{treebank}, {result._name} ({result.part}); {result.protocol}"
            lines += ["", title, result.explanation]
        return "\n".join(lines)

    def table(self) -> "pd.DataFrame":
        """Give a row for each audit, with its F1, its gap, its own F1 and its biased factors."""
        return self._stack_each(row_of)

    def for_reading(self) -> "pd.DataFrame":
        """Give the `table` rounded, with each interval in one cell, and without empty columns."""
        rows = self.table()
        table = rows.reindex(columns=["treebank", "model", "method", "sentences"])
        table["F1 on L"] = _with_margins(rows.original, rows.original_high, sign="")
        table["F1 on L′"] = rows.reversed.round(2)
        table["gap"] = _with_margins(rows.gap, rows.high)
        table.loc[rows.by_construction, "gap"] = "0 by construction"
        table["own F1"] = _with_margins(rows.own, rows.own_high)
        table["RANDOM"], table["RIGHT-B"] = rows.random.round(2), rows.right.round(2)
        table["biased"] = rows.factors
        is_blank = table.isna() | (table == "")
        return table.loc[:, ~is_blank.all()]

    def save(self, file: str | Path) -> None:
        """Save the `table` as CSV, or with its legend as LaTeX, as the file's name says."""
        from treebias.engine.study.csv_files import as_csv
        from treebias.show.tables import as_latex

        file = Path(file).expanduser()
        if file.suffix.lower() == ".csv":
            write_text(file, as_csv(self.table()))
        elif file.suffix.lower() == ".tex":
            table = self.for_reading()
            for column in {"gap", "own F1"} & set(table):
                table[column] = table[column].str.replace("-", "\N{MINUS SIGN}")
            write_text(file, as_latex(table, note=self._legend()))
        else:
            raise InputError(f"{file}: the name of a table's file must end in .csv or .tex")

    def by_sentence(self) -> "pd.DataFrame":
        """Give each sentence's F1 in each audit."""
        return self._stack_each(Audit.by_sentence)

    def by_length(self) -> "pd.DataFrame":
        """Give each audit's scores in each band of lengths."""
        return self._stack_each(Audit.by_length)

    def differences(self) -> "pd.DataFrame":
        """Test every two audits of a treebank, with no correction for multiple comparisons."""
        import pandas as pd

        tests = {}
        for (key, first), (other_key, second) in combinations(self.audits.items(), 2):
            treebank, titles = key[0], (self._title(key), self._title(other_key))
            if treebank == other_key[0] and first.original_interval and second.original_interval:
                try:
                    tests[treebank, *titles] = first.against(second)
                except InputError as error:
                    note(f"{treebank}, {' against '.join(titles)}: {error}")
        if not tests:
            return pd.DataFrame()
        return _stacked(tests, ["treebank", "method", "against"])

    def plot(self, column: bool = False) -> "Figure":
        """Draw the gap of each audit. With `column`, the figure fits one column of a paper.

        If a model has no gap, the figure shows F1 and own F1 instead.
        """
        from treebias.branching.figures import plot_gaps, plot_own_f1
        from treebias.show.manuscript import drawn

        rows = self.table().assign(name=[self._title(key) for key in self.audits])
        rows = rows.dropna(subset="original")
        if rows.empty:
            raise InputError(NOTHING_TO_PLOT)
        if rows.treebank.nunique() > 1:
            rows["name"] = rows.treebank + ": " + rows.name
        plot = plot_own_f1 if rows.gap.isna().any() else plot_gaps
        return drawn(lambda: plot(rows), column, self._protocols())

    def _shown_names(self, key: Key) -> tuple[str, str]:
        method, model = self._names[key]
        return self.audits[key]._method if method == UNNAMED else method, model

    def _title(self, key: Key) -> str:
        """Name an audit by its method, and by its model too where the models differ."""
        method, model = self._shown_names(key)
        models = {model for _, model in self._names.values() if model}
        return f"{model}, {method}" if model and len(models) > 1 else method

    def _protocols(self) -> str:
        # The punctuation tags in brackets differ between treebanks, and are left out.
        protocols = [result.protocol.partition(" (")[0] for result in self.audits.values()]
        return "; ".join(dict.fromkeys(protocols))

    def _legend(self) -> str:
        """Say what the columns of `for_reading` mean, so that the table can stand alone."""
        columns = self.for_reading().columns
        sentences = [f"The scores are unlabelled F1 ({self._protocols()}).", _MARGINS]
        sentences += [meaning for column, meaning in _MEANINGS.items() if column in columns]
        if not all(result._scores.has_twin for result in self.audits.values()):
            sentences.append("A causal model has no gap unless a twin was trained on L′.")
        return " ".join(sentences)

    def _stack_each(self, table_of: Callable[[Audit], "pd.DataFrame"]) -> "pd.DataFrame":
        tables = {
            (key[0], *self._shown_names(key)): table_of(result)
            for key, result in self.audits.items()
        }
        stacked = _stacked(tables, ["treebank", "method", "model"])
        return stacked if stacked.model.any() else stacked.drop(columns="model")


_MARGINS = "The number after ± is half the width of a 95% confidence interval."
_MEANINGS = {
    "gap": "The gap is F1 on the treebank, L, minus F1 on its reversal, L′.",
    "own F1": "Own F1 is what is lost when each sentence gets the tree of another of its length.",
    "RIGHT-B": "RANDOM and RIGHT-B are random and right-branching trees of the same sentences.",
    "biased": "The last column names any part of the method that has a gap by itself.",
}


def _with_margins(values: "pd.Series", upper_ends: "pd.Series", sign: str = "+") -> list[str]:
    """Write each value with its interval, which is symmetric, as in `+1.50 ± 0.25`."""
    cells = []
    for value, upper_end in zip(values, upper_ends, strict=True):
        cell = "" if math.isnan(value) else f"{value:{sign}z.2f}"
        if not math.isnan(upper_end):
            cell += f" ± {upper_end - value:z.2f}"
        cells.append(cell)
    return cells


def _stacked(tables: Mapping[Any, "pd.DataFrame"], names: list[str]) -> "pd.DataFrame":
    """Join tables below each other. The parts of their keys become columns with these names."""
    import pandas as pd

    return pd.concat(tables, names=names).reset_index(names).reset_index(drop=True)
