from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import bare_trees, bracketed, dependency_trees, is_paired, with_heads
from treebias.api import Encoding, InputError, parse_tree, read_treebank
from treebias.core.encodings import arc_shape, constituency_shape, depth_shape
from treebias.core.shape_batches import windows
from treebias.core.shapes import Shapes, distances
from treebias.pretraining.encodings import ENCODINGS
from treebias.pretraining.statistics import crossings, depths, in_blocks

FIGURE_1 = "(ROOT (S (NP (PRP She)) (VP (VBD gave) (NP (PRP me)) (NP (DT the) (NN book))) (. .)))"
FIGURE_2 = with_heads([2, 0, 4, 2, 6, 2, 10, 10, 10, 4])


def numbers(text):
    return [int(number) for number in text.split()]


def interleaved(spans):
    """The keys of the spans that cross, by the slow and obvious method."""
    return {
        frozenset((a, b))
        for a, b in combinations(sorted(spans, key=spans.get), 2)
        if spans[a][0] < spans[b][0] < spans[a][1] < spans[b][1]
    }


def test_the_papers_figures():
    assert constituency_shape(parse_tree(FIGURE_1)) == numbers(
        "0 1 2 3 3 2 4 5 5 6 7 7 6 8 9 9 10 10 8 4 11 11 1 0"
    )
    assert arc_shape(FIGURE_2) == numbers("1 1 6 4 3 3 4 10 5 5 6 7 8 9 9 8 7 10")
    assert depth_shape(FIGURE_2) == numbers("1 0 2 1 2 1 3 3 3 2")


def test_empty_elements_give_no_pair_and_one_word_gives_no_arc():
    tree = parse_tree("(S (NP (-NONE- *)) (VB go))")
    assert constituency_shape(tree) == [0, 1, 2, 2, 1, 0]
    assert arc_shape(with_heads([0])) == []


@given(bare_trees)
def test_a_constituency_shape_decodes_to_its_unlabelled_tree(bare):
    stack = [(None, [])]
    for symbol in constituency_shape(parse_tree(bracketed(bare))):
        if stack[-1][0] == symbol:
            _, children = stack.pop()
            stack[-1][1].append(children)
        else:
            stack.append((symbol, []))
    assert stack == [(None, [[bare]])]  # one ROOT, around the tree


@given(dependency_trees())
def test_arc_pairs_cross_exactly_when_their_arcs_do(tree):
    shape = arc_shape(tree)
    arcs = {word: tuple(sorted((word, head))) for word, head in enumerate(tree.heads, 1) if head}
    pairs = {word: tuple(t for t, s in enumerate(shape) if s == word) for word in arcs}
    assert sorted(shape) == sorted([*arcs, *arcs])
    assert interleaved(pairs) == interleaved(arcs)
    assert crossings(Shapes.of([shape])).tolist() == [len(interleaved(arcs))]


@given(dependency_trees())
def test_each_word_lies_one_below_its_head(tree):
    depth = [-1, *depth_shape(tree)]
    assert all(depth[word] == depth[head] + 1 for word, head in enumerate(tree.heads, 1))


def test_nested_opens_49_percent_of_the_time_and_else_closes_the_latest():
    choices = []
    for line in ENCODINGS["nested"].generate(400, 512, np.random.default_rng(0)):
        stack, opened = [], 0
        for symbol in line.tolist():
            choices += [symbol == opened] if stack else []
            if symbol == opened:
                stack.append(symbol)
                opened += 1
            else:
                assert stack.pop() == symbol
    assert np.mean(choices) == pytest.approx(0.49, abs=0.004)


def test_the_default_treebank_has_the_known_size_and_no_crossings():
    shapes = {
        name: ENCODINGS[name].encode(read_treebank("ptb-sample", ENCODINGS[name].source))
        for name in ("constituency", "arc", "depth")
    }
    assert [round(part.tokens / 1000) for part in shapes.values()] == [343, 180, 94]
    assert not crossings(shapes["arc"]).any()


def test_gum_has_the_known_number_of_sentences_with_crossings(real_data):
    shapes = ENCODINGS["arc"].encode(read_treebank(real_data / "gum" / "dep"))
    assert np.count_nonzero(crossings(shapes)) == 416


@given(st.lists(st.lists(st.integers(0, 6) | st.integers(0, 2**62), max_size=12), max_size=4))
def test_shapes_keep_the_pattern_and_measure_it_within_each(raw):
    shapes = Shapes.of(raw)
    expected = [[list(dict.fromkeys(shape)).index(s) for s in shape] for shape in raw]
    assert [shape.tolist() for shape in shapes] == expected
    back = [
        shape[:t][::-1].index(s) + 1 if s in shape[:t] else 0
        for shape in raw
        for t, s in enumerate(shape)
    ]
    assert distances(shapes).tolist() == back


def test_depth_counts_the_pairs_around_a_token():
    assert depths(Shapes.of([[0, 1, 2, 2, 1, 0], [5, 5]])).tolist() == [0, 1, 2, 2, 1, 0, 0, 0]


def test_cutting_into_blocks_leaves_the_pairs_within_one():
    shapes = Shapes.of([[0, 1, 1, 2, 2, 0], [], [0, 0, 0]])
    assert [s.tolist() for s in in_blocks(shapes, 4)] == [[0, 1, 1, 2], [0, 1], [0, 0], [0]]
    assert (is_paired(shapes), is_paired(in_blocks(shapes, 4))) == (False, True)


def test_a_block_hides_openers_and_distinct_ids_narrow_the_choice():
    shapes = Shapes.of([[0, 1, 1, 2, 0, 2], [0, 1, 0]])
    free, distinct = (windows(shapes, 4, 10, ids) for ids in ("free", "distinct"))
    assert free.distance.tolist() == [[0, 0, 1, 0], [0, 0, 0, 0]]
    assert np.exp(free.surprise).round().tolist() == [[10, 10, 1, 10], [10, 10, 10, 10]]
    assert np.exp(distinct.surprise).round().tolist() == [[10, 9, 1, 8], [10, 9, 10, 9]]


@pytest.mark.parametrize("result", [None, "ab", [0.5], [[1, 2]], [[1], [1, 2]]])
def test_a_users_encoding_must_give_integers(result):
    with pytest.raises(InputError, match=r"<tree>:1: the mine encoding must give a list of int"):
        Encoding("mine", "constituency", lambda _: result).encode([parse_tree("(S (NN a))")])
