"""The job that writes down, as one row, all that claims need to know of an arm's shapes."""

import math

import numpy as np
from scipy.special import entr

from treebias.core.shape_batches import Ids, opening_ids, windows
from treebias.core.shapes import Shapes, distances
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.pretraining.statistics import crossings, far_pair_rules
from treebias.pretraining.structure import Structure

# Whether a model has learned its shapes is judged by one of these measures.
CLOSED = "far pairs closed, %"
LOSS = "loss, nats"
NOTHING_TO_LEARN = "nothing to learn"


def measure_shapes(space: Workspace, structure: Structure, context: int, vocabulary: int) -> Tables:
    """Choose the `measure` for these shapes, and score an `easy` rule and the `best` one by it.

    The rules are scored on the test shapes. The best possible loss is left empty, because the
    pretraining job gives it as `bound`. `crossed` counts the training shapes in which pairs cross.
    """
    shapes = structure.splits["test"]
    row: Row
    if not distances(shapes).any() and not shapes.labels:  # no token can be predicted
        row = {"measure": NOTHING_TO_LEARN, "easy": "", "best": ""}
    elif rules := far_pair_rules(shapes, context):
        shortcut, stack = rules
        row = {"measure": CLOSED, "easy": shortcut, "best": stack}
    else:
        easy = _easy_loss(shapes, context, vocabulary, structure.ids)
        row = {"measure": LOSS, "easy": easy, "best": ""}
    row["crossed"] = int(np.count_nonzero(crossings(structure.sample)))
    return {"shape_rules": [row]}


def _easy_loss(shapes: Shapes, context: int, vocabulary: int, ids: Ids) -> float:
    """Give the loss of a model that knows only how often each label, or a repeated id, comes."""
    distance = windows(shapes, context, vocabulary, ids).distance
    symbols = shapes.symbols[: distance.size].reshape(distance.shape)
    # A label is a kind of its own. A repeat of the last id is kind 1, and any other id is kind 0.
    kinds = np.where(symbols < 0, symbols, distance == 1)[:, 1:]
    _, counts = np.unique(kinds, return_counts=True)
    loss_on_kinds = entr(counts / counts.sum()).sum()
    loss_on_guesses = np.mean(kinds == 0) * math.log(opening_ids(vocabulary, ids))
    return float(loss_on_kinds + loss_on_guesses)
