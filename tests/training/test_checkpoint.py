import multiprocessing
import signal
import sys

import pytest
import torch

from accidents import outcomes
from toy_jobs import fail_once, toy
from treebias.engine.checkpoint import Checkpoint
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace


def test_a_damaged_checkpoint_gives_its_own_numbers_or_none(tmp_path):
    checkpoint = Checkpoint(tmp_path / "state", "key")
    checkpoint.save({"weights": torch.arange(4.0)})

    def read():
        return (state := checkpoint.load()) and tuple(state["weights"].tolist())

    assert outcomes(checkpoint.path, read, bits=(16, 128)) == {None, (0, 1, 2, 3)}


@pytest.mark.skipif(sys.platform == "win32", reason="limits a file's size as POSIX does")
@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_checkpoint_survives_a_full_disk_and_a_kill_while_it_is_written(is_killed, capfd):
    """Past the limit a write fails, or by default the system kills the writer."""
    import resource

    space, weights = Workspace(jobs_dir(), toy(1, fail_once)), torch.ones(10**5)
    checkpoint = Checkpoint(space.scratch / "state", "key")
    checkpoint.save({"step": 1})

    def save_too_much():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        checkpoint.save({"weights": weights})

    writer = multiprocessing.get_context("fork").Process(target=save_too_much)
    writer.start()
    writer.join()
    assert writer.exitcode == (-signal.SIGXFSZ if is_killed else 0)
    assert ("disk full" in capfd.readouterr().err) != is_killed
    assert len(list(space.scratch.glob(".*.tmp"))) == is_killed
    with pytest.raises(ZeroDivisionError):
        space.run()
    assert not list(space.scratch.glob(".*.tmp"))
    assert checkpoint.load() == {"step": 1}
