"""Notebooks import these names, and `treebias.api`. `docs/extending.md` describes each."""

from treebias.engine.study.claims import Claim, screened, t_interval
from treebias.notebook.lesson import Lesson
from treebias.show.figures import log_ticks, new_figure, plot_intervals
from treebias.show.tables import interval_text

__all__ = [
    "Claim",
    "Lesson",
    "interval_text",
    "log_ticks",
    "new_figure",
    "plot_intervals",
    "screened",
    "t_interval",
]
