import pytest

from accidents import needs_signals, outcomes, stop
from toy_jobs import toy, wait_for_a_program
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.jobs.workspace import Workspace


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_no_process_and_the_next_takes_up_the_rest(name):
    job = toy(2, wait_for_a_program, parent=toy(1))
    code = "from toy_jobs import *; from treebias.engine.jobs.scheduler import run_jobs; "
    code += "run_jobs([toy(2, wait_for_a_program, parent=toy(1))])"
    said = stop(code, (jobs_dir() / job.key / "scratch" / "tried").exists, name)
    assert "Traceback" not in said
    run_jobs([job])
    assert (jobs_dir() / "log").read_bytes().split() == [b"1", b"2"]


def test_a_damaged_job_gives_its_own_result_or_none():
    space = Workspace(jobs_dir(), toy(1))
    whole = repr(space.run())
    readings = outcomes(space.folder / "job.json", lambda: repr(space.record()), bits=(1,))
    assert readings == {"None", whole}
