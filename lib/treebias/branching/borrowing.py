"""Own F1 is the part of a method's F1 that depends on the sentence which it reads.

To measure it, each sentence borrows the features of another sentence of the same length, and is
scored again. Own F1 is what it loses. A parser sees nothing but features, so to borrow the features
of a sentence is simply to borrow its predicted tree.
"""

import numpy as np

from treebias.core.brackets import Brackets, Floats, Ints
from treebias.core.sampling import random_for
from treebias.core.scoring import Scoring

_ROUNDS = 10  # of borrowing, each with other partners


def draw_borrowers(lengths: Ints, rng: np.random.Generator) -> Ints:
    """Draw for each sentence another of its length to take its tree, or itself if there is none."""
    shuffled_by_length = np.lexsort((rng.random(len(lengths)), lengths))
    group_starts = np.flatnonzero(np.diff(lengths[shuffled_by_length])) + 1
    borrowers = np.empty_like(shuffled_by_length)
    for group in np.split(shuffled_by_length, group_starts):
        borrowers[group] = np.roll(group, 1)
    return borrowers


def lend(trees: Brackets, borrowers: Ints) -> Brackets:
    """Give each sentence's tree to its borrower."""
    rows = np.column_stack([borrowers[trees.rows[:, 0]], trees.rows[:, 1:]])
    return Brackets(trees.lengths, rows)


def borrowed_and_lent(scoring: Scoring, gold: Brackets, trees: Brackets) -> tuple[Floats, Floats]:
    """Score each sentence on borrowed trees, and give two (2, sentences) arrays of F1's terms.

    The first has each sentence's mean terms, or NaN if no other sentence has its length. The second
    says by how much each sentence's tree serves its borrowers better than their other lenders' do.
    """
    rounds = [draw_borrowers(trees.lengths, random_for(0, "borrow", n)) for n in range(_ROUNDS)]
    counts = scoring.counts(gold, (lend(trees, borrowers) for borrowers in rounds))
    borrowed = scoring.terms(counts) / _ROUNDS
    lent = np.zeros_like(borrowed)
    for number, borrowers in enumerate(rounds):
        above_mean = scoring.terms(counts.of_seed(number)) - borrowed
        lent += above_mean[:, borrowers] / _ROUNDS
    can_borrow = np.bincount(gold.lengths)[gold.lengths] > 1
    return np.where(can_borrow, borrowed, np.nan), lent
