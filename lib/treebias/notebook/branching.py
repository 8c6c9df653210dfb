"""The notebooks on Li et al. import these names. `docs/extending.md` describes each."""

from treebias.branching.chance import mirror_check
from treebias.branching.drawings import draw_asymmetry, draw_reversal, draw_trees
from treebias.branching.experiments import Experiments
from treebias.branching.figures import (
    gap_table,
    over_seeds,
    plot_by_length,
    plot_example,
    plot_gaps,
    plot_languages,
    plot_own_f1,
)
from treebias.branching.languages import Language
from treebias.branching.seeds import seeds_needed
from treebias.data.corpora.words import split_words

__all__ = [
    "Experiments",
    "Language",
    "draw_asymmetry",
    "draw_reversal",
    "draw_trees",
    "gap_table",
    "mirror_check",
    "over_seeds",
    "plot_by_length",
    "plot_example",
    "plot_gaps",
    "plot_languages",
    "plot_own_f1",
    "seeds_needed",
    "split_words",
]
