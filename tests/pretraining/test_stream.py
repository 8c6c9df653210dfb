from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from treebias.core.shape_batches import draw_ids, growing
from treebias.core.shapes import Shapes
from treebias.core.text import TextStream
from treebias.pretraining.encodings import ENCODINGS
from treebias.pretraining.structure import Structure

MANY_IDS = 10**6  # so that equal ids mean equal symbols
RUNS = Structure({}, "free", Shapes.of([[0] * n for n in (1, 0, 2, 3, 4, 5, 6)]))


def run_lengths(ids):
    return np.diff(np.flatnonzero(np.diff(ids, prepend=-1, append=-1))).tolist()


def test_ids_are_uniform_from_0_to_499():
    shapes = ENCODINGS["random"].generate(200, 500, np.random.default_rng(0))
    counts = np.bincount(draw_ids(shapes, np.random.default_rng(0)))
    assert len(counts) == 500
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("distinct", [False, True])
def test_ids_follow_the_shape_and_collide_unless_distinct(distinct):
    shapes = Shapes.of([[0, 1, 2, 1, 0, 2]] * 2000)
    ids = draw_ids(shapes, np.random.default_rng(0), 5, "distinct" if distinct else "free").reshape(
        -1, 6
    )
    assert (ids[:, [0, 1, 2]] == ids[:, [4, 3, 5]]).all()
    assert all(len(set(row)) == 3 for row in ids) == distinct
    assert chisquare(np.bincount(ids[:, 2])).pvalue > 0.001
    assert np.mean(ids[1:, 0] == ids[:-1, 0]) == pytest.approx(0.2, abs=0.04)


def test_each_epoch_holds_every_shape_once_in_a_new_order():
    lengths = run_lengths(RUNS.batches(3, 21, MANY_IDS, seed=0)(0).ravel())
    epochs = [tuple(lengths[i : i + 6]) for i in (0, 6, 12)]
    assert all(sorted(epoch) == [1, 2, 3, 4, 5, 6] for epoch in epochs)
    assert len(set(epochs)) == 3


def test_batches_continue_where_the_last_one_stopped():
    whole = RUNS.batches(1, 80, MANY_IDS, seed=0)(0).reshape(10, 8)
    stream = RUNS.batches(2, 4, MANY_IDS, seed=0)
    for step, expected in enumerate(whole):
        assert run_lengths(stream(step).ravel()) == run_lengths(expected)


@pytest.mark.parametrize("structure", [RUNS, Structure({}, "free", ENCODINGS["nested"])])
def test_the_seed_and_the_step_alone_fix_a_batch(structure):
    walked = structure.batches(2, 8, 500, seed=1)
    batches = [walked(step) for step in range(9)]
    assert (structure.batches(2, 8, 500, seed=1)(8) == batches[8]).all()
    assert (structure.batches(2, 8, 500, seed=2)(8) != batches[8]).any()
    assert len({batch.tobytes() for batch in batches}) == 9


def test_text_comes_once_an_epoch_in_an_order_that_the_seed_fixes():
    def starts(seed):
        stream = TextStream(np.arange(43, dtype=np.int32), 4, 4, seed)
        return [int(block[0]) for step in range(5) for block in stream(step)]

    first = starts(0)
    assert sorted(first[:10]) == sorted(first[10:]) == list(range(0, 40, 4))
    assert first[:10] != first[10:]
    assert starts(0) == first != starts(1)


@pytest.mark.parametrize("name", ["nested", "random"])
def test_lines_in_bulk_are_the_lines_one_by_one(name):
    encoding = ENCODINGS[name]
    plain = replace(encoding, shape=lambda length, rng: encoding.shape(length, rng))
    fast, slow = (way.generate(30, 17, np.random.default_rng(0)) for way in (encoding, plain))
    assert fast.digest == slow.digest


@pytest.mark.parametrize("ids", ["free", "distinct", "apart"])
def test_the_ids_grow_from_the_first_few_to_all(ids):
    shapes = Shapes.of([[0, 1, 2, 3, 4, 4, 3, 2, 1, 0]])
    stream = Structure({}, ids, shapes).batches(100, 10, 64, 0, growing(4, 64, steps=100))
    used = [len(np.unique(stream(step))) for step in (0, 30, 50, 70, 99)]
    wanted = {
        "free": [4, 4, 16, 64, 64],
        "distinct": [5, 5, 16, 64, 64],
        "apart": [8, 8, 32, 64, 64],
    }
    assert used == pytest.approx(wanted[ids], rel=0.03)
    assert (stream(0)[:, :5] + 32 * (ids == "apart") == stream(0)[:, :4:-1]).all()
