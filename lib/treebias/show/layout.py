"""Every drawing of a tree of phrases takes the positions of its nodes from here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from treebias.core.trees import Phrase


@dataclass(eq=False)
class Node:
    """A word or a phrase has a position across the page, and a level counted from either end."""

    x: float
    label: str = ""
    height: int = 0  # steps on the longest way down to a word
    depth: int = 0  # steps up to the root
    children: list["Node"] = field(default_factory=list)

    @property
    def is_word(self) -> bool:
        return not self.children


def lay_out(phrases: Sequence[Phrase], word_xs: Sequence[float]) -> list[Node]:
    """Give a node for each phrase, midway between its first child and its last.

    The phrases must be in the order in which their brackets open, and the nodes keep that order.

    >>> nodes = lay_out([Phrase("S", 0, 3), Phrase("VP", 1, 3)], word_xs=[0, 10, 20])
    >>> [(node.label, node.x, node.height, node.depth) for node in nodes]
    [('S', 7.5, 2, 0), ('VP', 15.0, 1, 1)]
    """
    # Going backwards, we meet each phrase after all those that it contains.
    parentless = {word: Node(x) for word, x in enumerate(word_xs)}  # by the word where each starts
    nodes = []
    for label, start, end in reversed(phrases):
        children = [parentless.pop(word) for word in range(start, end) if word in parentless]
        x = (children[0].x + children[-1].x) / 2
        height = 1 + max(child.height for child in children)
        parentless[start] = Node(x, label, height, children=children)
        nodes.append(parentless[start])
    nodes.reverse()

    for node in nodes:
        for child in node.children:
            child.depth = node.depth + 1
    return nodes


def unlabelled(spans: Iterable[tuple[int, int]]) -> list[Phrase]:
    """Turn spans into phrases without labels, in the order in which their brackets open."""
    in_order = sorted(spans, key=lambda span: (span[0], -span[1]))
    return [Phrase("", start, end) for start, end in in_order]


def columns(widths: Iterable[float], left: float) -> tuple[list[float], float]:
    """Set columns of these widths side by side, and give their centres and their right edge."""
    edges = list(accumulate(widths, initial=left))
    return [(start + end) / 2 for start, end in pairwise(edges)], edges[-1]
