"""The experiment that joins the two papers would find a planted bias, and only that."""

import numpy as np
import pytest

from support import made_up
from treebias.beyond import ControlGrid, direction_experiment
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.study.study import Study

WAYS = {"original": 1, "reversed": -1}


@pytest.fixture(scope="module")
def experiment():
    return direction_experiment(ControlGrid("smoke"), "ptb-sample")


def verdicts(experiment, constituency, mirrored):
    """If models leaned so far to the right after those shapes, and gained where that fits."""
    leans = {"none": 0, "constituency": constituency, "mirrored": mirrored}
    how = {"method": "hidden-dist", "protocol": "evalb", "level": "corpus"}
    noise = np.random.default_rng(0).normal

    def tables(job):
        lean = leans.get(job.labels.get("condition", "none").split()[-1])
        if job.kind == "extract":
            return {"extraction": [how | {"gap": noise(lean, 0.01)}]}
        if job.kind == "finetune":
            value = noise(100 - 5 * lean * WAYS[job.settings["direction"]], 0.01)
            return {"perplexity": [{"split": "whole validation", "perplexity": value}]}
        return {}

    return list(made_up(experiment, tables).verdicts().verdict)


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "reversed")])
def test_a_planted_bias_would_be_found(experiment, sign, verdict):
    assert verdicts(experiment, sign, -sign) == [verdict] * 5


@pytest.mark.parametrize(("lean", "moves"), [(2, "holds reversed"), (-2, "reversed holds")])
def test_a_move_that_both_kinds_of_shape_give_is_not_taken_for_planted(experiment, lean, moves):
    assert verdicts(experiment, lean, lean)[:3] == ["undecided", *moves.split()]


def test_each_twin_learns_its_own_direction_and_all_is_stored_with_its_labels(experiment):
    study = Study(experiment)
    jobs = dict(study.jobs(0))
    for arm in ("none", "constituency", "mirrored"):
        assert [twin.settings["direction"] for twin in jobs[arm].parents.values()] == [*WAYS]
        assert jobs[arm].parents["reversed"] is jobs[f"{arm} on reversed English"]
    assert all(study.stored[j.key].labels == j.labels for j in with_ancestors(jobs.values()))
