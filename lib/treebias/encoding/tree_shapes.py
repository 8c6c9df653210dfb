"""Ju et al.'s three ways to strip a tree of its words (their section 3.1)."""

from treebias.trees import DependencyTree, Tree


def constituency_shape(tree: Tree) -> list[int]:
    """A pair for every bracket, ROOT and tags included, numbered as they open (Figure 1).

    (ROOT (NP (DT the) (NN book))) gives 0 1 2 2 3 3 1 0.
    """
    shape: list[int] = []
    unclosed: list[tuple[int, int]] = []  # number, end
    opened = 0  # phrases so far; each word so far has taken a number too
    for word in range(len(tree.words)):
        while opened < len(tree.phrases) and tree.phrases[opened].start == word:
            shape.append(opened + word)
            unclosed.append((opened + word, tree.phrases[opened].end))
            opened += 1
        shape += [opened + word] * 2
        while unclosed and unclosed[-1][1] == word + 1:
            shape.append(unclosed.pop()[0])
    return shape


def arc_shape(tree: DependencyTree) -> list[int]:
    """A pair for every arc but the root's, numbered by its dependent (Figure 2).

    At each word, the arcs that end there close, shortest first; then those that start there
    open, longest first. So two pairs cross only if their arcs do. Heads 2 0 2 give 1 1 3 3.
    """
    events = []  # word, whether it opens, order among those, dependent
    for dependent, head in enumerate(tree.heads, 1):
        if head:
            left, right = sorted((dependent, head))
            events.append((right, False, right - left, dependent))
            events.append((left, True, left - right, dependent))
    return [event[-1] for event in sorted(events)]


def depth_shape(tree: DependencyTree) -> list[int]:
    """A token for every word, shared by words of equal depth (Figure 3). 2 0 2 gives 1 0 1."""
    return tree.depths
