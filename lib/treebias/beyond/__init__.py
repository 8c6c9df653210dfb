"""Experiments that test the first paper further, or join it to the second."""

from treebias.beyond.direction import direction_experiment
from treebias.beyond.learning import learning_experiments
from treebias.pretraining.figures import plot_models
from treebias.pretraining.questions import ControlGrid

__all__ = ["ControlGrid", "direction_experiment", "learning_experiments", "plot_models"]
