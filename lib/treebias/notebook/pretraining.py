"""What notebooks import for Ju et al.'s experiments. None of it imports torch."""

from treebias.pretraining.comparison import Comparison, beats, compare, replicate
from treebias.pretraining.drawings import draw
from treebias.pretraining.figures import ShapeStatistics, figure_4, plot_closing
from treebias.pretraining.grid import Grid, Run

__all__ = [
    "Comparison",
    "Grid",
    "Run",
    "ShapeStatistics",
    "beats",
    "compare",
    "draw",
    "figure_4",
    "plot_closing",
    "replicate",
]
