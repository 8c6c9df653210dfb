"""Two processes that share a job. `training/test_devices.py` has them train a model."""

from dataclasses import replace

import pytest

from toy_jobs import toy
from treebias.errors import JobError
from treebias.jobs.scheduler import run_jobs


def test_the_first_gives_the_record_and_waits_for_no_partner_that_failed(monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    good, bad = (replace(toy(value, "share"), gpus=2) for value in (0, 1))
    with pytest.raises(JobError, match="ZeroDivisionError: on purpose"):
        run_jobs([bad])
    assert run_jobs([good])[good.key].tables == {"ranks": [{"rank": "0"}]}
