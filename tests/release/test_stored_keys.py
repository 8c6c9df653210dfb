"""Every stored job is one that a notebook still asks for, under the key that it was stored with."""

import pytest

from treebias.branching.grid import ModelGrid
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.study.store import records_in_store
from treebias.presets.scales import SCALES
from treebias.pretraining.questions import QUESTIONS
from treebias.run.plan import plan_run

EVERY = {"questions": repr(list(QUESTIONS))}
# For each store: the runs that `docs/storage.md` gives for it.
RUNS = {
    "smoke": [({}, []), (EVERY, ["5"])],
    "laptop": [({}, []), ({"questions": "shuffled"}, ["5", "beyond"])],
    "short-context": [
        ({}, ["4.1", "5", "learning_the_brackets"]),
        ({"questions": "crossings"}, ["5"]),
    ],
    "gpt2-adamw": [({}, ["a_gain_that_was_not_syntax"])],
    "workstation": [({}, ["positive_control"])],
}


@pytest.mark.parametrize("scale", RUNS)
def test_the_stored_jobs_keep_their_keys_and_labels(scale):
    jobs = [
        job
        for given, only in RUNS[scale]
        for study in plan_run(given | {"scale": scale}, only, recompute=False).studies()
        for seed in range(study.experiment.stored_seeds or 1)
        for _, job in study.shown(seed)
    ]
    if scale == "laptop":  # to name this one in `models` would ask the hub for its commit
        jobs.append(
            ModelGrid(SCALES[scale], "ptb-sample").pretrained_job("google-bert/bert-base-cased")
        )
    asked = {
        (job.key, *sorted(job.labels.items())) for last in jobs for job in with_ancestors([last])
    }
    stored = {
        (key, *sorted(record.labels.items())) for key, record in records_in_store(scale).items()
    }
    assert {dict(labels)["condition"] for _, *labels in stored - asked} <= {"siblings"}
    assert len(stored) > 10
