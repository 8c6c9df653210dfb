"""Unlabelled bracket F1, in percent, and recall by label."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from treebias.branching.brackets import Brackets, Floats
from treebias.branching.gold import Gold
from treebias.errors import unknown_name

PROTOCOLS = ("evalb", "standard")
LEVELS = ("corpus", "sentence")


class Counts(NamedTuple):
    """Brackets, as (seeds, sentences)."""

    matched: Floats
    predicted: Floats
    gold: Floats


@dataclass(frozen=True)
class Scoring:
    """`evalb` counts every bracket; `standard` each span once, and no trivial ones."""

    protocol: str = "evalb"
    level: str = "corpus"

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise unknown_name("protocol", self.protocol, PROTOCOLS)
        if self.level not in LEVELS:
            raise unknown_name("level", self.level, LEVELS)

    def title(self, punctuation: bool = False) -> str:
        kept = "with" if punctuation else "without"
        return f"{self.protocol} protocol, {self.level}-level F1, {kept} punctuation"

    def counts(self, gold: Brackets, predictions: Iterable[Brackets]) -> Counts:
        """`predictions` holds one set of trees for each seed."""
        rows, sentences = [], len(gold.lengths)
        for brackets in chain([gold], predictions):
            keys, times = brackets.tally
            if self.protocol == "standard":
                times = (~brackets.distinct.is_trivial).astype(np.int64)
            matched, sentence = np.minimum(times, gold.times_of(keys)), keys >> 32
            rows.append([np.bincount(sentence, own, sentences) for own in (matched, times)])
        matched, total = np.array(rows, float).swapaxes(0, 1)
        return Counts(matched[1:], total[1:], np.tile(total[0], (len(total) - 1, 1)))

    def terms(self, counts: Counts) -> Floats:
        """Two numbers for each sentence, whose sums over any sentences divide to give their F1."""
        top, bottom = 200 * counts.matched, counts.predicted + counts.gold
        if self.level == "sentence":
            # With no bracket on either side nothing is wrong, and the field counts that as 100.
            top = np.divide(top, bottom, out=np.full_like(top, 100), where=bottom > 0)
            bottom = np.ones_like(top)
        return np.array([top.sum(axis=0), bottom.sum(axis=0)])

    def f1(self, counts: Counts) -> float:
        return float(ratio(*self.terms(counts).sum(axis=1)))

    def recall_by_label(
        self, gold: Gold, predictions: Sequence[Brackets]
    ) -> dict[str, tuple[int, float]]:
        """For each label, commonest first: its brackets, and the percentage that were found."""
        found = np.mean([p.times_of(gold.brackets.keys) > 0 for p in predictions], axis=0)
        labels = np.array(gold.labels)
        if self.protocol == "standard":
            found, labels = found[~gold.brackets.is_trivial], labels[~gold.brackets.is_trivial]
        sizes = sorted(Counter(labels.tolist()).items(), key=lambda item: (-item[1], item[0]))
        return {label: (size, float(100 * found[labels == label].mean())) for label, size in sizes}


def ratio(top: Floats, bottom: Floats) -> Floats:
    f1: Floats = np.divide(top, bottom, out=np.full(np.shape(top), 100.0), where=bottom > 0)
    return f1
