"""The public Python interface. These names stay compatible; `docs/interface.md` describes them."""

from collections.abc import Mapping, Sequence
from typing import Any

from treebias.corpora.treebanks import read_treebank
from treebias.encoding import Encoding, arc_shape, constituency_shape, depth_shape
from treebias.errors import FormatError, InputError, TreebiasError
from treebias.experiments.comparison import Comparison, compare
from treebias.experiments.parameters import check_parameters
from treebias.experiments.pretraining import ARMS
from treebias.trees import DependencyTree, Tree, parse_tree

__all__ = [
    "Comparison",
    "DependencyTree",
    "Encoding",
    "FormatError",
    "InputError",
    "Tree",
    "TreebiasError",
    "arc_shape",
    "compare_pretraining",
    "constituency_shape",
    "depth_shape",
    "parse_tree",
    "read_treebank",
]


def compare_pretraining(
    *encodings: Encoding | str,
    baselines: Sequence[str] = ARMS,
    scale: str = "laptop",
    overrides: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] | None = None,
    recompute: bool = False,
) -> Comparison:
    """Ju et al.'s comparison, with your own encodings as further arms beside the `baselines`.

    Stored results are used where the settings match, unless `recompute` is set.
    """
    given = {"scale": scale, "overrides": overrides or {}, "seeds": seeds, "recompute": recompute}
    checked = check_parameters(given)
    arms = [*([baselines] if isinstance(baselines, str) else baselines), *encodings]
    return compare(arms, checked["scale"], checked["seeds"], checked["recompute"])
