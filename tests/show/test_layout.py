from hypothesis import given

from support import bare_trees, bracketed
from treebias.api import parse_tree
from treebias.show.layout import lay_out, unlabelled


def test_a_phrase_stands_midway_between_its_outer_children():
    phrases = unlabelled({(1, 4), (0, 4), (2, 4)})
    nodes = lay_out(phrases, word_xs=[0, 8, 16, 24])
    assert [(node.x, node.height, node.depth) for node in nodes] == [
        (7, 3, 0),
        (14, 2, 1),
        (20, 1, 2),
    ]


def words_below(node):
    if node.is_word:
        return [node.x]
    return [word for child in node.children for word in words_below(child)]


@given(bare_trees)
def test_each_node_stands_above_exactly_the_words_of_its_phrase(bare):
    tree = parse_tree(bracketed(bare))
    nodes = lay_out(tree.phrases, range(len(tree.words)))
    for node, (label, start, end) in zip(nodes, tree.phrases, strict=True):
        assert (node.label, words_below(node)) == (label, list(range(start, end)))
        assert start <= node.x <= end - 1
        for child in node.children:
            assert child.height < node.height
            assert child.depth == node.depth + 1
