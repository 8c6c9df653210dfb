"""The notebooks on Ju et al. import these names, none of which imports torch."""

from treebias.pretraining.answer import opening_rows
from treebias.pretraining.arms import Run, find_encoding
from treebias.pretraining.comparison import Comparison, beats, compare, replicate
from treebias.pretraining.drawings import draw, draw_experiment
from treebias.pretraining.evidence import (
    plot_gains,
    stored_comparison,
    stored_main_comparison,
    stored_scores,
)
from treebias.pretraining.figures import plot_differences, shape_statistics
from treebias.pretraining.grid import Grid
from treebias.pretraining.table_1 import Table1

__all__ = [
    "Comparison",
    "Grid",
    "Run",
    "Table1",
    "beats",
    "compare",
    "draw",
    "draw_experiment",
    "find_encoding",
    "opening_rows",
    "plot_differences",
    "plot_gains",
    "replicate",
    "shape_statistics",
    "stored_comparison",
    "stored_main_comparison",
    "stored_scores",
]
