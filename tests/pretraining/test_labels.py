"""Shapes whose labels keep one id, and arms with a treebank of their own."""

import numpy as np
import pytest

from support import conllu, read_text
from treebias.api import DependencyTree, Encoding, InputError, arc_shape, depth_shape, parse_tree
from treebias.core.shape_batches import draw_ids, windows
from treebias.core.shapes import Shapes, distances
from treebias.data.models.saving import load_decoder
from treebias.data.shards import Shards
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import get_scale
from treebias.pretraining.arms import find_encoding
from treebias.pretraining.grid import Grid
from treebias.pretraining.statistics import far_pair_rules
from treebias.show.privacy import path_hider

TREE = parse_tree("(NP (DT the) (NN barn))")


def giving(*shapes, ids="free"):
    rest = iter(shapes)
    return Encoding("mine", "constituency", lambda tree: next(rest), ids).encode(
        [TREE] * len(shapes)
    )


def tagged(tree):
    return [token for arc in arc_shape(tree) for token in (arc, tree.tags[arc - 1])]


@pytest.mark.parametrize(
    ("text", "relations"),
    [
        (
            "1\ta\t_\tX\t_\t_\t2\tnsubj:pass\t_\t_\n2\tb\t_\tX\t_\t_\t0\troot\t_\t_\n",
            ("nsubj:pass", "root"),
        ),
        ("a\tX\t2\tSBJ\nb\tX\t0\tROOT\n", ("SBJ", "ROOT")),
        ("# global.columns = ID DEPREL FORM HEAD\n1\tdet\ta\t2\n2\t_\tb\t0\n", ("det", "_")),
        ("a\tX\t2\nb\tX\t0\n", ()),
        (conllu(2, 0), ()),
    ],
)
def test_a_dependency_tree_has_the_relations_that_its_file_has(tmp_path, text, relations):
    assert read_text(tmp_path, text)[0].relations == relations
    with pytest.raises(InputError, match="2 words but 1 relations"):
        DependencyTree(("a", "b"), (2, 0), relations=("det",))


@pytest.mark.parametrize("ids", ["free", "distinct", "apart"])
def test_a_label_has_one_id_in_every_shape_and_no_drawn_symbol_has_it(ids):
    shapes = giving([-1, "NP", 7, "7", 7, -1], ["7"], [10**12, "NP", 10**12], ids=ids)
    draws = np.array([draw_ids(shapes, np.random.default_rng(n), 6, ids) for n in range(50)])
    assert (draws[:, [1, 8, 3, 6]] == [6, 6, 7, 7]).all()
    drawn = draws[:, [0, 2, 4, 5, 7, 9]]
    assert set(drawn.ravel()) == set(range(6))
    assert (drawn[:, [0, 1, 4]] % 3 == drawn[:, [3, 2, 5]] % 3).all()


def test_a_label_is_in_no_pair_costs_the_bound_nothing_and_makes_no_pair_far():
    plain = giving(*[[0, 1, 2, 2, 1, 3, 3, 0]] * 2)
    labelled = giving(*[[0, "S", 1, "S", 2, "N", 2, 1, 3, "N", 3, 0]] * 2)
    assert not distances(labelled)[labelled.symbols < 0].any()
    first, second = windows(plain, 8, 500, "distinct"), windows(labelled, 12, 500, "distinct")
    assert second.surprise.sum() == pytest.approx(first.surprise.sum())
    assert (
        second.distance[second.distance > 0].tolist() == first.distance[first.distance > 0].tolist()
    )
    assert far_pair_rules(labelled, 12) == far_pair_rules(plain, 8) == (50, 100)


def test_only_a_shard_with_labels_has_the_later_format(tmp_path):
    parts = [giving([0, "A", 0]), Shapes.of([[0, 1, 0]])]
    shards = Shards.write(parts, tmp_path)
    assert [np.load(file)[0] for file in shards.files] == [2, 1]
    assert shards.shard(0).symbols.tolist() == [0, -1, 0]


@pytest.mark.parametrize("shape", ["NP", [0, None], [0, 1.5, "a"], np.array([0, "a"]), [True, "a"]])
def test_what_is_neither_a_number_nor_a_label_is_refused(shape):
    with pytest.raises(InputError, match="must give a list of integers and texts"):
        giving(shape)


def test_a_generators_labels_are_those_of_its_held_out_lines():
    label = ["A"]
    encoding = Encoding("mine", "generator", lambda n, rng: [0, *label * (n - 2), 0])
    stream = Grid(get_scale("smoke"), [encoding]).structure("mine").batches(2, 32, 500, 0)
    assert (stream(0)[:, 1:-1] == 500).all()
    label[0] = "B"
    with pytest.raises(InputError, match="'B' too seldom"):
        stream(1)


def test_a_model_has_an_embedding_for_each_label(tmp_path):
    grid = Grid(
        get_scale("smoke", {"structure_steps": 2}), [Encoding("tagged", "dependency", tagged)]
    )
    (space := Workspace(tmp_path, grid.pretraining_job("tagged", 0))).run()
    labels = grid.structure("tagged").labels
    assert {"NN", "DT"} <= labels.keys()
    assert load_decoder(space.output).config.vocab_size == 500 + len(labels)


def test_an_arm_with_its_own_treebank_is_that_treebanks_job_under_its_own_name(tmp_path):
    (path := tmp_path / "a@b.conllu").write_text((conllu(2, 0, 2) + conllu(0, 1, 2, 3)) * 20)
    scale = get_scale("smoke", {"dependency_treebank": path})
    both = Grid(get_scale("smoke"), ["arc", f"arc@{path}"])
    usual, other = (both.finetuning_job(arm, 1) for arm in both.arms)
    assert other.scale.shown("dependency_treebank") == "a@b.conllu"
    assert path_hider()(f"{path}:3") == "a@b.conllu:3"
    assert usual.key != other.key == Grid(scale).finetuning_job("arc", 1).key
    assert (other.labels, other.rests_on_user_input) == (
        {"condition": "arc@a@b.conllu", "seed": 1, "changes": ""},
        True,
    )


def test_such_an_arm_has_the_rate_of_its_encoding():
    scale = get_scale("smoke").model_copy(update={"tuned": (("depth", "text_rate", 0.5),)})
    japanese = Encoding("Japanese", "dependency", depth_shape, "distinct", "japanese-dependencies")
    assert Grid(scale, [japanese]).finetuning("Japanese").rate == 0.5


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nested@sinica", "reads no treebank"),
        ("arc@nowhere", "nowhere"),
        ("arcs@sinica", "Did you mean 'arc'"),
    ],
)
def test_a_wrong_arm_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        find_encoding(name)


def test_an_arms_paths_are_hidden(tmp_path):
    for name in ("mine.py", "trees.mrg"):
        (tmp_path / name).touch()
    arm = f"{tmp_path}/mine.py:labelled@{tmp_path}/trees.mrg"
    assert path_hider({"arms": [arm]})(arm) == "mine.py:labelled@trees.mrg"
