"""Several commands share these options, which say where and how jobs run."""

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
    """Put the options into the environment, where the notebooks' kernels and workers see them."""
    settings = {"WORKERS": workers, "JOBS": jobs, "DEVICE": device, **(more or {})}
    if slurm or sbatch:
        given = once(_sbatch_option(text) for text in sbatch or [])
        settings["SLURM"] = json.dumps((slurm_options() or {}) | given)
    for name, value in settings.items():
        if value:
            os.environ[f"TREEBIAS_{name}"] = str(value)
    slurm_options()  # refuses a wrong value
    if chosen_device() == "cpu":
        os.environ.update(HIDDEN_GPUS)


def _sbatch_option(text: str) -> tuple[str, str | bool]:
    """Split NAME=VALUE, and spell the name as submitit does. A name alone is a flag."""
    name, equals_sign, value = text.partition("=")
    if not name.strip("-") or name.split() != [name]:
        raise InputError(f"--sbatch takes NAME=VALUE, as in --sbatch partition=gpu, not {text!r}")
    return name.lstrip("-").replace("-", "_"), value if equals_sign else True
