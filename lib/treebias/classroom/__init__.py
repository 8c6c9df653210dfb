"""The lessons in `notebooks/classroom/` import these names. Importing them loads no torch."""

from treebias.classroom.explorer import explore
from treebias.classroom.learner import learn_brackets, plot_learning
from treebias.classroom.models import plot_bars, probes
from treebias.classroom.worksheet import Worksheet

__all__ = ["Worksheet", "explore", "learn_brackets", "plot_bars", "plot_learning", "probes"]
