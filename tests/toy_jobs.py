"""Jobs that take no time, for testing the machinery."""

import os
import time
from pathlib import Path

from treebias.jobs.job import Job


def toy(value, function="add", **parents):
    return Job("toy", 1, f"toy_jobs:{function}", {"value": value}, parents=parents)


def add(space, value):
    total = value + sum(
        int((space.parent(name) / "total").read_bytes()) for name in space.job.parents
    )
    (space.output / "total").write_bytes(b"%d" % total)
    with (space.root / "log").open("ab") as log:
        log.write(b"%d\n" % value)
    threads, gpu = (
        os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
    )
    return {"sums": [{"total": total, "threads": threads, "gpu": gpu}]}


def meet(space, value):
    """Finishes only if its partner, 0 or 1, runs at the same time."""
    Path(space.root, f"here {value}").touch()
    for _ in range(600):
        if Path(space.root, f"here {1 - value}").exists():
            return add(space, value)
        time.sleep(0.05)
    raise TimeoutError


def slow(space, value):
    time.sleep(0.5)
    return add(space, value)


def fail_once(space, value):
    if not (space.scratch / "tried").exists():
        (space.scratch / "tried").touch()
        raise ZeroDivisionError("on purpose")
    return add(space, value)


def die(space, value):
    os._exit(9)
