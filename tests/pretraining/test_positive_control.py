"""The copying language, Hu et al.'s, and what a verdict of "no gain" needs."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from support import made_up
from treebias.api import Encoding, InputError, arc_shape
from treebias.beyond import ControlGrid
from treebias.core.shape_batches import lengthening
from treebias.engine.study.claims import CORRECTED, UNCORRECTED
from treebias.notebook.pretraining import Run, compare, opening_rows, replicate
from treebias.pretraining.control_shapes import copying_shape
from treebias.pretraining.evidence import stored_comparison
from treebias.pretraining.main_experiment import main_experiment


@pytest.fixture(scope="module")
def grid():
    return ControlGrid("smoke")


@pytest.mark.parametrize("length", [2, 64, 512])
@pytest.mark.parametrize("seed", range(5))
def test_a_copying_line_is_a_string_of_a_few_words(length, seed):
    line = copying_shape(length, np.random.default_rng(seed))
    pairs = set(pairwise(line))
    followers = Counter(first for first, _ in pairs)
    assert len(line) == length
    # Only a word's last symbol can be followed by more than one other.
    assert sum(count > 1 for count in followers.values()) <= max(2, length // 16)
    assert len(set(line)) <= 6 * max(2, length // 16)
    if length == 512:
        assert sum(count > 1 for count in followers.values()) > 16
        assert sum(count == 1 for count in followers.values()) > 48


def test_hu_et_als_brackets_cross_and_are_at_most_eight_deep(grid):
    job = grid.varied(context=512, text_steps=3200).pretraining_job("hu-dyck", 0)
    ids = job.data["structure"].batches(16, 512, job.settings["vocabulary"], 0)(step=0)
    deepest = crossings = 0
    for line in ids.tolist():
        unclosed = []
        for token in line:
            if token < 64:
                unclosed.append(token)
            else:
                crossings += unclosed[-1] != token - 64
                unclosed.remove(token - 64)  # fails unless that kind of bracket is open
            deepest = max(deepest, len(unclosed))
    assert (set(ids.ravel()), deepest) == (set(range(128)), 8)
    assert crossings > 1000
    assert job.settings["recipe"].steps == 160
    assert "text_steps=3200" in job.labels["changes"]


@pytest.mark.parametrize("arm", ["arc", "copying"])
def test_blocks_are_short_at_first_and_every_update_has_as_many_tokens(grid, arm):
    stream = grid.structure(arm).batches(4, 32, 500, 0, block_length=lengthening(8, 32, 100))
    assert [stream(step).shape for step in (0, 69, 70, 99)] == [(16, 8), (16, 8), (4, 32), (4, 32)]


def test_the_first_context_must_divide_the_context_unless_it_is_no_shorter(grid):
    with pytest.raises(InputError, match="divide the context"):
        grid.varied(structure_first_context=12)
    longer = grid.varied(structure_first_context=64)
    assert longer.pretraining_job("arc", 0).key == grid.pretraining_job("arc", 0).key


@pytest.fixture
def no_stored_control(monkeypatch):
    monkeypatch.setattr("treebias.engine.study.study.stored_at", lambda scale: {})


def ending_at(**perplexities):
    def tables(job):
        if job.kind != "finetune":
            return {}
        noise = 1 + job.labels["seed"] * len(job.labels["condition"]) / 1e4
        value = perplexities.get(job.labels["condition"], 100) * noise
        return {"perplexity": [{"split": "test", "perplexity": value}]}

    return tables


@pytest.mark.parametrize(
    ("arc", "copying", "verdict", "gate"),
    [
        (110, 90, "reversed", "open"),
        (110, 105, "reversed", "shows no gain"),
        (100, 100, "undecided", "shows no gain"),
        (110, None, "reversed", "was not run"),
        (90, 105, "holds", "open"),
        (90, None, "holds", "open"),
    ],
)
@pytest.mark.usefixtures("no_stored_control")
def test_no_gain_is_a_finding_only_where_the_control_gains(grid, arc, copying, verdict, gate):
    shown = [Run("copying")] if copying else []
    question = grid.ask({"it helps": (Run("arc"), Run("none"))}, shown)
    (claim,) = made_up(question, ending_at(arc=arc, copying=copying)).verdicts().itertuples()
    assert claim.verdict == verdict
    assert gate in claim.gate


@pytest.mark.usefixtures("no_stored_control")
def test_the_control_must_have_had_the_settings_of_the_claim(grid):
    frozen = Run("arc", "frozen", {"text_attention_share": 0})
    question = grid.ask({"it helps": (frozen, Run("none"))}, [Run("copying")])
    assert "was not run" in made_up(question, ending_at(arc=110, copying=90)).verdicts().gate[0]


@pytest.mark.usefixtures("no_stored_control")
def test_a_stored_control_opens_the_gate_of_a_users_arm(grid, monkeypatch):
    stored = made_up(compare(grid, ["none", "copying"]), ending_at(copying=90)).stored
    users = grid.with_arms(["none", Encoding("mine", "dependency", arc_shape)])
    study = made_up(replicate(users, "4.2"), ending_at(mine=110))
    assert "was not run" in study.verdicts().set_index("claim").gate["mine beats none"]
    monkeypatch.setattr("treebias.engine.study.study.stored_at", lambda scale: stored)
    assert study.verdicts().set_index("claim").gate["mine beats none"] == "open"


@pytest.mark.usefixtures("no_stored_control")
def test_a_users_arm_called_copying_is_not_the_control(grid):
    arms = ["none", Encoding("copying", "dependency", arc_shape), "matched"]
    study = made_up(replicate(grid.with_arms(arms), "4.2"), ending_at(copying=90, matched=110))
    assert "was not run" in study.verdicts().set_index("claim").gate["matched beats none"]


def test_the_main_experiment_judges_the_control_alone_and_the_other_arms_together(grid):
    experiment = main_experiment(grid.with_arms(["none", "arc", "nested", "copying"]))
    claims = made_up(experiment, ending_at(arc=95, nested=110, copying=90)).verdicts()
    claims = claims.set_index("claim")
    for baseline in ("none", "none, context 16"):
        ours = claims.loc[[f"{arm} beats {baseline}" for arm in ("arc", "nested", "copying")]]
        assert list(ours.verdict) == ["holds", "reversed", "holds"]
        assert list(ours.interval) == [CORRECTED, CORRECTED, UNCORRECTED]
        assert set(ours.gate) == {"open"}


def test_a_report_opens_on_the_intervals_behind_the_verdicts(grid):
    grid = grid.with_arms(["none", "arc", "nested", "copying"])
    study = made_up(main_experiment(grid), ending_at(arc=95, nested=110, copying=90))
    opening = opening_rows(study, grid).query("against == 'none'")
    verdicts = study.verdicts().set_index("claim").loc[opening.condition + " beats none"]
    columns = ["ours", "low", "high", "interval", "verdict"]
    assert opening[columns].to_numpy().tolist() == verdicts[columns].to_numpy().tolist()
    assert list(opening.interval) == [CORRECTED, CORRECTED, UNCORRECTED]


def test_a_comparison_that_is_not_stored_is_not_trained(monkeypatch):
    monkeypatch.delattr("treebias.engine.study.study.run_jobs")
    assert stored_comparison("laptop", ["none", "arc"]).seeds == [0, 1, 2, 3, 4]
    assert stored_comparison("laptop", ["none", "repetition"]) is None
