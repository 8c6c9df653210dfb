"""The commands that run and open the notebooks."""

import os
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from treebias.cli.options import Device, JobsDir, Sbatch, Slurm, Workers, place_jobs
from treebias.errors import InputError


def run(
    scale: Annotated[
        str | None, Option(help="smoke, laptop (the default), workstation or paper.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NOTEBOOK", help="Run this one, such as 4.1. Repeatable.")
    ] = None,
    parameter: Annotated[
        list[str] | None,
        Option(
            "-p",
            "--parameter",
            metavar="NAME VALUE",
            help="A notebook parameter or a setting of the scale. Repeatable.",
        ),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/SCALE.")] = None,
    update: Annotated[
        bool, Option("--update", help="Merge the results into the store; refresh the notebooks.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Run finished jobs again.")] = False,
    dry: Annotated[
        bool, Option("--dry-run", help="Only list the jobs, missing data, disk and time.")
    ] = False,
    workers: Workers = None,
    jobs: JobsDir = None,
    device: Device = None,
    processes: Annotated[
        int | None, Option(min=1, help="GPUs or CPU processes that share a model, on each node.")
    ] = None,
    nodes: Annotated[int | None, Option(min=1, help="Nodes that share a model, on Slurm.")] = None,
    micro_batch: Annotated[
        int | None, Option(min=1, help="Most blocks in one pass. Default: what should fit.")
    ] = None,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
) -> None:
    """Execute the notebooks, and write a report with their figures and tables."""
    from treebias.run.dry_run import dry_run
    from treebias.run.runner import execute_run, plan_run

    given: dict[str, str] = {}
    options = [f"{name}={value}" for name, value in (("scale", scale), ("out_dir", out)) if value]
    for pair in [*options, *(parameter or [])]:
        name, has_value, value = pair.partition("=")
        if not has_value:
            raise InputError(f"-p {name} needs a value")
        if given.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {given[name]!r} and as {value!r}")
    sharing = {"PROCESSES": processes, "NODES": nodes, "MICRO_BATCH": micro_batch}
    place_jobs(workers, jobs, device, slurm, sbatch, sharing)
    plan = plan_run(given, only or [], update)
    print(dry_run(plan, force) if dry else execute_run(plan, force, update))


def lab(
    context: typer.Context,
    folder: Annotated[str | None, Argument(metavar="[DIR]", help="Work on copies here.")] = None,
) -> None:
    """Open JupyterLab on the notebooks. Further options go to JupyterLab."""
    from jupyterlab.labapp import LabApp

    from treebias.run.notebooks import notebooks_to_open

    options = context.args
    if folder and folder.startswith("-"):
        options.insert(0, folder)
        folder = None
    root = notebooks_to_open(Path(folder) if folder else None)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a container
        options.append("--allow-root")
    start = "--LabApp.default_url=/lab/tree/00_start_here.ipynb"
    with chdir(root):  # in this process, so that no signal can leave the server behind
        LabApp.launch_instance([start, *options])
