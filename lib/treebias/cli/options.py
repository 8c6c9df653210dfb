"""Options that several commands share."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Option

from treebias.core.errors import InputError
from treebias.engine.jobs.hardware import HIDDEN_GPUS, chosen_device
from treebias.engine.jobs.sbatch import slurm_options
from treebias.engine.values import once

TREEBANK = "A file, a folder, or a catalogue name such as ptb-sample."

Workers = Annotated[
    int | None, Option(min=1, help="Jobs at a time. Default: the GPUs or cores; 64 on Slurm.")
]
JobsDir = Annotated[
    Path | None, Option("--jobs-dir", metavar="DIR", help="Keep jobs here, not in the cache.")
]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or mps.")]
Slurm = Annotated[bool, Option("--slurm", help="Submit the jobs to Slurm.")]
Sbatch = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="An option for sbatch. Repeatable; implies --slurm."),
]


def place_jobs(
    workers: int | None,
    jobs: Path | None,
    device: str | None,
    slurm: bool,
    sbatch: list[str] | None,
    more: Mapping[str, int | None] | None = None,
) -> None:
    """Through the environment, which reaches the notebooks' kernels and the workers."""
    settings = {"WORKERS": workers, "JOBS": jobs, "DEVICE": device, **(more or {})}
    if slurm or sbatch:
        pairs = [option.partition("=") for option in sbatch or []]
        if not all(name.strip("-") and name.split() == [name] for name, _, _ in pairs):
            raise InputError("--sbatch takes NAME=VALUE, as in --sbatch partition=gpu")
        own = once((n.lstrip("-").replace("-", "_"), v if has else True) for n, has, v in pairs)
        settings["SLURM"] = json.dumps((slurm_options() or {}) | own)
    os.environ.update({f"TREEBIAS_{name}": str(v) for name, v in settings.items() if v})
    slurm_options()  # refuses a wrong value
    if chosen_device() == "cpu":
        os.environ.update(HIDDEN_GPUS)
