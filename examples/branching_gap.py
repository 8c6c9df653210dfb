"""Measure a parser's branching gap on random scores, as in Table 2 of Li et al. (2020)."""

from treebias.core.brackets import GoldTrees, prune
from treebias.core.extraction import Chance
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Gap, Scoring, gap_of
from treebias.core.trees import Tree

PUNCTUATION = {".", ",", ":", "-LRB-", "-RRB-", "``", "''", "#", "$"}  # the Penn Treebank's tags


def branching_gap(trees: list[Tree], parser: str = "mart", seeds: int = 10) -> Gap:
    """Give F1 on a language and on its reversal, their difference, and its 95% interval."""
    pruned = [prune(tree, [tag not in PUNCTUATION for tag in tree.tags]) for tree in trees]
    gold = GoldTrees([tree for tree in pruned if len(tree.words) > 1])

    # The parser gets random scores, so it needs only the number of words in each sentence.
    chance, lengths = Chance(PARSERS[parser]), gold.brackets.lengths
    original_trees = chance.original(lengths, seeds)
    reversed_trees = chance.reversed(lengths, seeds, mirrored=False)

    scoring = Scoring(protocol="evalb", level="corpus")
    original_counts = scoring.counts(gold.brackets, original_trees)
    reversed_counts = scoring.counts(gold.reversed.brackets, reversed_trees)
    return gap_of(original_counts, reversed_counts, scoring)


if __name__ == "__main__":
    from treebias.api import read_treebank

    gap = branching_gap(list(read_treebank("ptb-sample")))
    print(f"MART's gap is {gap.gap:+.2f} ({gap.low:+.2f} to {gap.high:+.2f})")
