"""Jobs that take no time, for testing the machinery."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from treebias.core.errors import InputError
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.paths import jobs_dir


def toy(value, function=None, **parents):
    """Make a job for one of the functions below, which by default is `add`."""
    return Job("toy", 1, function or add, {"value": value}, parents=parents)


def ran():
    """List the value of each job that has got as far as `add`, in sorted order."""
    return sorted(map(int, (jobs_dir() / "log").read_bytes().split()))


def add(space, value):
    """Add the value to the parents' totals, and note in a log that this has run."""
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


def total(space, value):
    return {"sums": [{"total": add(space, value)["sums"][0]["total"]}]}


def meet(space, value):
    """Finish only if its partner, 0 or 1, runs at the same time."""
    Path(space.root, f"here {value}").touch()
    for _ in range(600):
        if Path(space.root, f"here {1 - value}").exists():
            return add(space, value)
        time.sleep(0.05)
    raise TimeoutError


def share(space, value):
    """The first process waits for the second, which fails if `value` is 1."""
    rank, size, port = (os.environ[name] for name in ("RANK", "WORLD_SIZE", "MASTER_PORT"))
    if space.assisting and value:
        raise ZeroDivisionError("on purpose")
    space.root.mkdir(exist_ok=True)
    (space.root / f"{port}, {rank} of {size}").touch()
    while not (space.root / f"{port}, 1 of 2").exists():
        time.sleep(0.05)
    return {"ranks": [{"rank": rank}]}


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


def learn(space, value):
    """Train the model that `value` names, and give its curve and the sum of its weights."""
    import toy_training
    from treebias.engine.training import train_in

    model, recipe, validate, objective = toy_training.setup(*value)
    curve = train_in(
        space, model, toy_training.counting, recipe, validate, seed=0, objective=objective
    )
    return {"numbers": [{"value": v} for v in toy_training.fingerprint(model, curve)]}


def wait_to_be_requeued(space, value):
    if not (space.scratch / "tried").exists():
        (space.scratch / "tried").touch()
        time.sleep(300)
    return add(space, value)


def stubborn(space, value):
    with suppress(Exception):
        (space.scratch / "tried").touch()
        time.sleep(300)
    return add(space, value)


def not_a_number(space, value):
    return {"sums": [{"total": float("nan")}]}


def place(space, value):
    """Each process notes which GPUs it sees, and which of them it would take."""
    space.root.mkdir(exist_ok=True)
    (space.root / f"{os.environ['CUDA_VISIBLE_DEVICES']} takes {os.environ['LOCAL_RANK']}").touch()
    return share(space, value)


def learn_and_be_killed(space, value):
    """Do as `learn` does, but be killed after a checkpoint at the first try."""
    from treebias.engine.checkpoint import Checkpoint

    def report(share, status=""):
        if share > 0.5 and not (space.scratch / "tried").exists():
            (space.scratch / "tried").touch()
            psutil.Process().kill()

    space.report, Checkpoint.due = report, True
    return learn(space, value)


def wait_for_a_program(space, value):
    """At its first try it starts a program, which says that it runs and does not end."""
    if not (space.scratch / "tried").exists():
        code = "import sys, time; open(sys.argv[1], 'wb'); time.sleep(300)"
        # In a session of its own, as a notebook's kernel is.
        command = [sys.executable, "-c", code, space.scratch / "tried"]
        subprocess.run(command, start_new_session=True, check=True)  # it is killed before we are
    return add(space, value)


def refuse(space, value):
    raise InputError("a.txt:3: on purpose")


def learn_halfway(space, value):
    """Leave an LSTM's checkpoint of step 4 at the path `value`."""
    import toy_training
    from treebias.core.loop import train
    from treebias.engine.checkpoint import Checkpoint

    class Once(Checkpoint):
        def save(self, state):
            if state["step"] == 4:
                super().save(state)

        due = True

    model, recipe, validate, objective = toy_training.setup("lstm", 0.0)
    options = {
        "objective": objective,
        "checkpoint": Once(Path(value), "key"),
        "progress": lambda *_: 0,
    }
    train(model, toy_training.counting, recipe, validate, seed=0, **options)
    return {}


def sums(scale):
    """Make an experiment of two arms on two seeds, where `b` is trained on from `a`."""
    from dataclasses import replace

    from treebias.engine.study.claims import Claim, above_zero
    from treebias.engine.study.study import Experiment

    def jobs(seed):
        a = replace(
            toy(10 + seed, total), labels={"condition": "a", "seed": seed}, steps=5, tokens=50
        )
        b = replace(toy(20 + seed, total, parent=a), labels={"condition": "b", "seed": seed})
        return {"a": a, "b": b}

    def claims(study):
        rows = study.table("sums", condition="b")
        return [Claim("b is above zero", rows.total, above_zero, rows=[rows])]

    return Experiment(scale, jobs, 2, claims)


def toy_notebook(name):
    """Give the cells of a notebook of `sums`. The library does not know its parameter `last`."""
    shared = ["scale", "overrides", "seeds", "recompute", "treebank", "out_dir"]
    return [
        'scale = "laptop"\noverrides = {}\nseeds = None\nrecompute = False\n'
        'treebank = "ptb-sample"\nout_dir = None\nlast = "pass"',
        "from toy_jobs import sums\nfrom treebias.notebook import Lesson\n"
        f"lesson = Lesson({name!r}, {', '.join(f'{key}={key}' for key in shared)})\n"
        "study = lesson.study(sums(lesson.scale))",
        'lesson.table("sums", study.table("sums"), f"On {treebank}.")\n'
        """lesson.figure("dot", '<svg xmlns="http://www.w3.org/2000/svg"/>', "A dot.")\n"""
        'claims = lesson.claims(study, "Ours.")',
        "exec(last)",
        "lesson.check()",
    ]


def costly(scale, value):
    """Make an experiment whose one job claims to train for a day, and takes no time."""
    from treebias.core.settings import Architecture, Recipe
    from treebias.engine.jobs.job import training_needs
    from treebias.engine.study.study import Experiment

    size, recipe = Architecture(4, 256, 4, 64, 0.0), Recipe(200_000, 16, 1e-3, 0.1, 0.9, 1e-8, 1)
    settings = {"value": value, "architecture": size, "recipe": recipe}
    job = Job("toy", 1, pretend_to_train, settings, **training_needs(size, recipe, 100))
    return Experiment(scale, lambda seed: {"a": job})


def pretend_to_train(space, value, architecture, recipe):
    return total(space, value)


def devices(space, value):
    """Report which GPUs this process may see, and which device it is told to use."""
    visible, device = (os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "TREEBIAS_DEVICE"))
    return {"devices": [{"visible": str(visible), "device": str(device)}]}
