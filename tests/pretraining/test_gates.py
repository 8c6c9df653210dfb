"""A verdict is a finding only if the models had learned what its claim is about."""

import pytest

from support import made_up
from treebias.beyond import ControlGrid
from treebias.core.shapes import Shapes
from treebias.notebook.pretraining import Comparison, Run, compare
from treebias.pretraining.statistics import far_pair_rules
from treebias.show.tables import for_reading

NO_CONTROL = "the positive control, copying, was not run at these settings"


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
        (("arc", "random"), {"none": 101}, "none has not learned the text better than a bigram"),
        (("arc", "constituency"), {"closed": 75}, "arc has not learned its structure"),
        (("arc", "nested"), {"closed": 9}, "arc and nested have not learned their structure"),
        (("arc", "random"), {"closed": 9}, "arc has not learned its structure"),
        (("arc", "none"), {"closed": 9}, NO_CONTROL),
        (("depth", "random"), {"closed": 0, "loss": 0.5}, "open"),
        (("depth", "random"), {"loss": 2.5}, "depth has not learned its structure"),
    ],
)
def test_a_gate_names_what_was_not_learned_and_the_verdict_stays(grid, pair, learned, gate):
    question = grid.ask({"it wins": [*map(Run, pair)]}, [Run("none")])
    claims = made_up(question, results(**learned), bigram=100).verdicts()
    assert list(claims.gate) == [gate]
    assert list(claims)[-3:] == ["gate", "interval", "jobs"]
    verdict = "reversed" if "none" in pair else "undecided"
    shown, notes = for_reading(claims)
    assert claims.verdict[0] == verdict
    assert shown.verdict[0] == (verdict if gate == "open" else f"({verdict})")
    assert ("no finding" in notes) == (gate != "open")


def test_the_easy_rules_are_those_of_the_real_shapes(grid):
    experiment = compare(grid.varied(context=64), ["none", "constituency", "arc", "crossed 0.3"])
    rows = Comparison(made_up(experiment, results())).learning().set_index("condition")
    assert list(rows.index) == ["constituency", "arc", "crossed 0.3"]
    assert list(rows.easy[:2]) == pytest.approx([23, 74], abs=1.5)
    assert list(rows.best[:2]) == [100, 100]
    assert rows.easy.iloc[2] < rows.best.iloc[2] < 90
