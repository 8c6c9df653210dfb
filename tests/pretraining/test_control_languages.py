"""Each language of the controls keeps and changes just what it says it does."""

from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import bare_trees, bracketed, dependency_trees, is_paired, with_heads
from treebias.api import parse_tree, read_treebank
from treebias.core.encodings import arc_shape, constituency_shape
from treebias.core.shape_batches import draw_ids, windows
from treebias.core.shapes import Shapes, distances
from treebias.pretraining import control_shapes as controls
from treebias.pretraining.statistics import crossings, depths


def of(shape):
    return Shapes.of([shape])


def mirror(bare):
    return [mirror(child) for child in reversed(bare)]


@pytest.fixture(scope="module")
def trees():
    return list(islice(read_treebank("ptb-sample"), 300))


@given(bare_trees)
def test_the_mirrored_shape_is_that_of_the_mirrored_tree(bare):
    ours = controls.mirrored_shape(parse_tree(bracketed(bare)))
    assert of(ours).digest == of(constituency_shape(parse_tree(bracketed(mirror(bare))))).digest


@given(bare_trees)
def test_matched_nesting_has_as_many_pairs_at_every_depth(bare):
    tree = parse_tree(bracketed(bare))
    real, matched = of(constituency_shape(tree)), of(controls.matched_shape(tree))
    assert sorted(depths(matched)) == sorted(depths(real))
    assert set(Counter(matched.symbols).values()) == {2}
    assert not crossings(matched).any()


def test_matched_nesting_has_other_shapes_but_as_many(trees):
    real, matched = (
        [shape.tobytes() for shape in Shapes.of(map(function, trees * 2))]
        for function in (constituency_shape, controls.matched_shape)
    )
    assert len(set(matched)) == len(set(real))
    assert len(set(matched) & set(real)) < 0.1 * len(trees)


def test_the_bigram_imitation_has_only_real_neighbours_and_about_as_often(trees):
    real = Shapes.of(map(constituency_shape, trees))
    imitations = list(map(controls.Bigrams(lambda: real), trees))
    assert list(map(len, imitations)) == real.lengths.tolist()
    real_pairs, imitated_pairs = (
        Counter(pair for shape in shapes for pair in pairwise(shape))
        for shapes in (real, imitations)
    )
    assert set(imitated_pairs) <= set(real_pairs)
    repeats = [
        sum(n for (a, b), n in pairs.items() if a == b) for pairs in (real_pairs, imitated_pairs)
    ]
    assert repeats[1] == pytest.approx(repeats[0], rel=0.05)
    assert not is_paired(Shapes.of(imitations))


@given(dependency_trees(), st.floats(0, 1))
def test_the_dial_moves_no_opening_or_closing_and_starts_at_the_arcs(tree, dial):
    real, crossed = of(arc_shape(tree)), of(controls.crossed_shape(tree, dial))
    assert controls.crossed_shape(tree, 0) == arc_shape(tree)
    assert ((distances(crossed) > 0) == (distances(real) > 0)).all()
    assert (depths(crossed) == depths(real)).all()
    assert is_paired(crossed)


def test_the_dial_goes_from_no_crossings_to_many():
    trees = list(islice(read_treebank("ptb-sample-dependencies"), 100))
    counts = [
        crossings(Shapes.of(controls.crossed_shape(tree, dial) for tree in trees)).sum()
        for dial in (0, 0.03, 0.3, 1)
    ]
    assert 0 == counts[0] < counts[1] < counts[2] < counts[3] > 10 * len(trees)


@given(dependency_trees())
def test_the_whole_tree_comes_back_from_its_ids(tree):
    ids = draw_ids(of(controls.head_shape(tree)), np.random.default_rng(0), ids="distinct")
    place = {word_id: word for word, word_id in enumerate(ids[::2], 1)}
    heads = [0 if head == word_id else place[head] for word_id, head in ids.reshape(-1, 2)]
    assert tuple(heads) == tree.heads


def test_arcs_lose_the_direction_that_heads_keep():
    first, second = with_heads([2, 0]), with_heads([0, 1])
    assert of(arc_shape(first)).digest == of(arc_shape(second)).digest
    assert of(controls.head_shape(first)).digest != of(controls.head_shape(second)).digest


def test_shuffle_dyck_is_paired_and_repetition_is_local():
    shuffled, repeated = (
        of(shape(4000, np.random.default_rng(0)))
        for shape in (controls.shuffled_shape, controls.repetition_shape)
    )
    assert is_paired(shuffled) and crossings(shuffled).sum() > 1000
    assert not is_paired(repeated) and distances(repeated).max() == controls.REPEAT_WINDOW
    for shapes in (shuffled, repeated):
        assert (distances(shapes) > 0).mean() == pytest.approx(0.5, abs=0.03)


def test_ids_apart_close_with_the_id_that_matches_the_opening_one():
    shapes = Shapes.of([[0, 1, 1, 0]] * 200)
    ids = draw_ids(shapes, np.random.default_rng(0), 11, "apart").reshape(-1, 4)
    assert set(ids[:, :2].flat) == set(range(5))
    assert (ids[:, [3, 2]] == ids[:, :2] + 5).all()
    assert np.exp(windows(shapes, 4, 11, "apart").surprise[0]).round().tolist() == [5, 5, 1, 1]
