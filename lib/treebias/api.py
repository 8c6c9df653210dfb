"""This is the public Python interface. `docs/interface.md` describes these names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treebias.branching.audit import Audit, audit
from treebias.branching.audit.labels import refuse_urls
from treebias.branching.audit.several import audit_all
from treebias.branching.audit.tables import Audits
from treebias.branching.user_functions import Function
from treebias.core.brackets import Span
from treebias.core.encodings import arc_shape, constituency_shape, depth_shape
from treebias.core.errors import FormatError, InputError, TreebiasError
from treebias.core.trees import DependencyTree, Tree
from treebias.cost.telling import cost_of, tell_and_ask
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.models.source import check_model
from treebias.data.parsing.corpus import parse_text
from treebias.data.trees.brackets import parse_tree
from treebias.engine.study.study import Study
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.results import Evaluations
from treebias.evaluation.several import evaluate_all
from treebias.evaluation.suite import evaluate
from treebias.parameters import check_parameters
from treebias.pretraining.arms import ARMS
from treebias.pretraining.comparison import Comparison, compare
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.grid import Grid
from treebias.run.reading import read_runs

__all__ = [
    "Audit",
    "Audits",
    "Comparison",
    "DependencyTree",
    "Encoding",
    "Evaluations",
    "FormatError",
    "InputError",
    "TaskScore",
    "Tree",
    "TreebiasError",
    "arc_shape",
    "audit",
    "audit_all",
    "compare_pretraining",
    "constituency_shape",
    "depth_shape",
    "evaluate",
    "evaluate_all",
    "extract_trees",
    "parse_text",
    "parse_tree",
    "read_runs",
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
    """Run Ju et al.'s comparison, with your encodings as further arms beside the `baselines`.

    Stored results are used where the settings match, unless `recompute` is set.
    """
    given = {"scale": scale, "overrides": overrides or {}, "seeds": seeds, "recompute": recompute}
    checked = check_parameters(given)
    if isinstance(baselines, str):
        baselines = [baselines]
    arms = [*baselines, *encodings]
    if not arms:
        raise InputError("there is nothing to compare: give an encoding or a baseline")
    grid = Grid(checked["scale"], arms)
    study = Study(compare(grid, grid.arms), checked["seeds"], checked["recompute"])
    tell_and_ask(cost_of([study]))
    study.table("perplexity")  # trains now, and not at the first question
    return Comparison(study)


def extract_trees(
    model: str | Path,
    sentences: Sequence[Sequence[str]],
    *,
    layer: int,
    parser: Function = "dist",
    takes: str | None = None,
    feature: Function | None = None,
    weights: str | None = None,
    head: int | str | None = None,
    distance: Function | None = None,
    pooling: str = "mean",
    right_bias: float = 0.0,
) -> list[set[Span]]:
    """Extract a tree for each list of words, from a Hugging Face model given by name or folder.

    The parser, feature and distance are ours by name, or your own functions, as in `audit`.
    `docs/audit.md` lists the features that each parser takes.
    """
    from treebias.branching.audit.extract import extract
    from treebias.branching.models import LanguageModel

    refuse_urls([model, parser, feature, distance])
    check_model(model)
    checked = check_parameters({"pooling": pooling, "right_bias": right_bias})
    return extract(
        LanguageModel.load(model),
        sentences,
        layer=layer,
        parser=parser,
        takes=takes,
        feature=feature,
        weights=weights,
        head=head,
        distance=distance,
        **checked,
    )
