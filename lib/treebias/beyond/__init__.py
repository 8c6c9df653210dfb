"""Experiments that test the first paper further, or join it to the second."""

from treebias.beyond.direction import direction_experiment
from treebias.pretraining.answer import both_experiments, both_tables
from treebias.pretraining.figures import plot_leads, plot_models
from treebias.pretraining.main_experiment import MAIN_ARMS, main_experiment, shorter_baseline
from treebias.pretraining.questions import ControlGrid
from treebias.pretraining.search import search, tried

__all__ = [
    "MAIN_ARMS",
    "ControlGrid",
    "both_experiments",
    "both_tables",
    "direction_experiment",
    "main_experiment",
    "plot_leads",
    "plot_models",
    "search",
    "shorter_baseline",
    "tried",
]
