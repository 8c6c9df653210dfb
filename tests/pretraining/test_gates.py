"""A verdict is a finding only if the models had learned what its claim is about."""

import pytest

from support import conllu, made_up
from treebias.beyond import ControlGrid
from treebias.core.shapes import Shapes
from treebias.engine.jobs.deferred import Deferred
from treebias.engine.study.study import Study
from treebias.notebook.pretraining import Comparison, Run, Table1, compare, replicate
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.pretraining.statistics import far_pair_rules
from treebias.show.tables import claims_table

NO_CONTROL = "copying, was not run"


@pytest.fixture(scope="module")
def grid():
    return ControlGrid("smoke")


@pytest.mark.parametrize(
    ("shape", "context", "rules"),
    [
        ([0, 1, 2, 2, 1, 0], 6, (100, 100)),
        ([0, 1, 1, 2, 2, 0], 6, (0, 100)),
        ([0, 1, 0, 1], 4, (0, 50)),
        ([0, 1, 1, 2, 3, 3, 2, 0], 8, (50, 100)),
        ([0, 1, 1, 2, 3, 3, 2, 0], 7, (100, 100)),
        ([0, 1, 0, 1, 0], 5, None),
        ([0, 0, 1, 1], 4, None),
    ],
)
def test_what_the_shortcut_and_a_stack_close(shape, context, rules):
    assert far_pair_rules(Shapes.of([shape]), context) == rules


def results(none=80, closed=99, loss=0.0):
    """The bigram has 100, and every pretrained model ends at 120."""

    def tables(job):
        if job.kind == "finetune":
            value = (120 if "pretrained" in job.parents else none) + job.labels["seed"] / 9
            return {"perplexity": [{"split": "test", "perplexity": value}]}
        far = {"distance": 2, "tokens": 100, "correct": closed}
        rows = {"closing": [far], "structure": [{"split": "test", "loss": 2 + loss, "bound": 2}]}
        return rows if job.kind == "pretrain" else {}

    return tables


@pytest.mark.parametrize(
    ("pair", "learned", "gate"),
    [
        (("arc", "constituency"), {}, "open"),
        (("arc", "random"), {"none": 101}, "none has not learned the text"),
        (("arc", "constituency"), {"closed": 75}, "arc has not learned its structure"),
        (("arc", "nested"), {"closed": 9}, "arc and nested have not learned their structure"),
        (("arc", "random"), {"closed": 9}, "arc has not learned its structure"),
        (("arc", "none"), {"closed": 9}, NO_CONTROL),
        (("depth", "random"), {"closed": 0, "loss": 0.5}, "open"),
        (("depth", "random"), {"loss": 2.5}, "depth has not learned its structure"),
    ],
)
def test_a_gate_names_what_was_not_learned_and_the_verdict_stays(
    grid, pair, learned, gate, monkeypatch
):
    monkeypatch.setattr("treebias.engine.study.study.stored_at", lambda scale: {})
    question = grid.ask({"it wins": [*map(Run, pair)]}, [Run("none")])
    claims = made_up(question, results(**learned), bigram=100).verdicts()
    (failure,) = claims.gate[0].split("; ")
    assert gate in failure
    assert list(claims)[-3:] == ["gate", "interval", "jobs"]
    verdict = "reversed" if "none" in pair else "undecided"
    shown, notes = claims_table(claims)
    assert claims.verdict[0] == verdict
    assert shown.verdict[0] == (verdict if gate == "open" else f"({verdict})")
    assert ("does not count as a finding" in notes) == (gate != "open")


def test_stored_verdicts_and_their_gates_need_no_shapes_and_no_trees(monkeypatch):
    grid = Grid(get_scale("laptop"), ["none", "random", "constituency", "arc", "depth"])
    models = Study(replicate(grid, "4.1"))
    tasks = Study(Table1.score_arms(models, grid, "4.1", None, ()), models)
    # Finding the keys reads the corpora. After that, no job's data can be reached.
    assert models.stored_seeds == tasks.stored_seeds == [0, 1, 2, 3, 4]
    for seed in tasks.seeds:
        tasks.shown(seed)
    monkeypatch.delattr(Deferred, "prepare")

    claims = models.verdicts().set_index("claim")
    arc = claims.loc["arc beats random in perplexity"]
    assert (arc.verdict, arc.source) == ("holds", "stored")
    assert "arc has not learned its structure" in arc.gate
    assert "No arcs cross" in arc.note
    assert "depth has not learned its structure" in tasks.verdicts().gate.iloc[-1]


def test_the_note_on_crossings_is_only_for_a_treebank_without_any(tmp_path):
    (treebank := tmp_path / "crossing.conllu").write_text(conllu(3, 4, 0, 3) * 20)
    grid = Grid(get_scale("smoke", {"dependency_treebank": treebank}), ["random", "arc"])
    claims = made_up(replicate(grid, "4.1"), results()).verdicts()
    (note,) = claims.note[claims.claim.str.startswith("arc beats random")]
    assert "cross" not in note


def test_the_easy_rules_are_those_of_the_real_shapes(grid):
    experiment = compare(grid.varied(context=64), ["none", "constituency", "arc", "crossed 0.3"])
    rows = Comparison(made_up(experiment, results())).learning().set_index("condition")
    assert list(rows.index) == ["constituency", "arc", "crossed 0.3"]
    assert set(rows.measure) == {"non-adjacent brackets closed, %"}
    assert list(rows["simple rule"][:2]) == pytest.approx([23, 74], abs=1.5)
    assert list(rows["best possible"][:2]) == [100, 100]
    assert rows["simple rule"].iloc[2] < rows["best possible"].iloc[2] < 90
