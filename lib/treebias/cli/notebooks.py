"""`treebias run`, `store` and `lab` execute the notebooks, store their results, and open them."""

import os
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from treebias.cli.options import Device, JobsDir, Sbatch, Slurm, Workers, place_jobs
from treebias.core.errors import InputError
from treebias.engine.jobs.hardware import devices_for
from treebias.engine.jobs.messages import note
from treebias.engine.values import once
from treebias.run.startup import skip_iri_grammar

if TYPE_CHECKING:
    from treebias.run.plan import Plan

Scale = Annotated[
    str | None,
    Option(help="smoke, gpt2-adamw, laptop (the default), short-context, workstation or paper."),
]
Only = Annotated[
    list[str] | None, Option(metavar="NOTEBOOK", help="Only this one, such as 4.1. Repeatable.")
]
Parameter = Annotated[
    list[str] | None,
    Option(
        "-p",
        "--parameter",
        metavar="NAME VALUE",
        help="A notebook parameter or a setting of the scale. Repeatable.",
    ),
]
Processes = Annotated[
    int | None, Option(min=1, help="GPUs or CPU processes that share a model, on each node.")
]
Nodes = Annotated[int | None, Option(min=1, help="Nodes that share a model, on Slurm.")]
MicroBatch = Annotated[
    int | None, Option(min=1, help="Most blocks in one pass. Default: what should fit.")
]


def run(
    scale: Scale = None,
    only: Only = None,
    parameter: Parameter = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/SCALE.")] = None,
    update: Annotated[
        bool, Option("--update", help="Add what the store lacks; refresh the notebooks.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Run finished jobs again.")] = False,
    dry: Annotated[
        bool, Option("--dry-run", help="Only list the jobs, the missing data and the cost.")
    ] = False,
    workers: Workers = None,
    jobs: JobsDir = None,
    device: Device = None,
    processes: Processes = None,
    nodes: Nodes = None,
    micro_batch: MicroBatch = None,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
) -> None:
    """Execute the notebooks, write a report, and say whether it reproduces the stored numbers."""
    sharing = {"PROCESSES": processes, "NODES": nodes, "MICRO_BATCH": micro_batch}
    place_jobs(workers, jobs, device, slurm, sbatch, sharing)
    plan = _plan(_parameters(parameter, scale=scale, out_dir=out), only, recompute=not update)

    from treebias.run.dry_run import dry_run
    from treebias.run.runner import check_folder, execute_run, forced
    from treebias.run.storing import refresh, store_jobs

    check_folder(plan)
    with forced(force), devices_for(plan.scale):
        if dry:
            print(dry_run(plan))
            return
        if update:
            count = store_jobs(plan, force=force)
            note(f"Stored {count} jobs in data/results/{plan.scale.name}.")
        report = execute_run(plan)
    is_reproduced, outcome = report.outcome
    if report.failure:
        note(f"{report.failure}\nSee {report.page}")
    else:
        if report.users_result:
            note(f"\n{report.users_result}\n")
        print(report.page, flush=True)
    if update and is_reproduced is not False:
        refresh()
    if report.failure and report.failure.bad_input:
        raise typer.Exit(2)
    note(outcome)
    if is_reproduced is False:  # it is None if nothing could be compared
        raise typer.Exit(1)


def store(
    scale: Scale = None,
    only: Only = None,
    parameter: Parameter = None,
    condition: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this arm or model. Repeatable.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Merge a clone's or a run's results.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace stored results too.")] = False,
    workers: Workers = None,
    jobs: JobsDir = None,
    device: Device = None,
    processes: Processes = None,
    nodes: Nodes = None,
    micro_batch: MicroBatch = None,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
) -> None:
    """Run the jobs that the store lacks, and merge each into it as soon as it is done."""
    if source and (only or parameter or condition):
        raise InputError(
            "--from merges all the results in its folder, so leave out --only, -p and --condition"
        )
    sharing = {"PROCESSES": processes, "NODES": nodes, "MICRO_BATCH": micro_batch}
    place_jobs(workers, jobs, device, slurm, sbatch, sharing)
    plan = _plan(_parameters(parameter, scale=scale), only, recompute=False)

    from treebias.run.runner import forced
    from treebias.run.storing import store_from, store_jobs

    with forced(force), devices_for(plan.scale):
        if source:
            count = store_from(source.expanduser(), plan.scale.name, force)
        else:
            count = store_jobs(plan, condition or [], force)
    print(f"Stored {count} jobs in data/results/{plan.scale.name}.")


def _plan(given: dict[str, str], only: list[str] | None, recompute: bool) -> "Plan":
    """Check what was asked for. Call this before the slow imports, so a refusal comes at once."""
    skip_iri_grammar()
    from treebias.run.plan import plan_run

    return plan_run(given, only or [], recompute)


def _parameters(pairs: list[str] | None, **options: object) -> dict[str, str]:
    """Gather the values of `-p`, and of the options that are short for one, by parameter."""
    given = [(name, str(value)) for name, value in options.items() if value]
    for pair in pairs or []:
        name, equals_sign, value = pair.partition("=")
        if not equals_sign:
            raise InputError(f"-p {name} needs a value after its name, as in -p seeds 3")
        given.append((name, value))
    return once(given)


def lab(
    context: typer.Context,
    folder: Annotated[str | None, Argument(metavar="[DIR]", help="Work on copies here.")] = None,
) -> None:
    """Open JupyterLab on the notebooks. Further options go to JupyterLab."""
    from jupyterlab.labapp import LabApp

    from treebias.run.notebooks import notebooks_to_open

    options = context.args
    if folder and folder.startswith("-"):  # Typer took one of JupyterLab's options for the folder
        options.insert(0, folder)
        folder = None
    root = notebooks_to_open(Path(folder) if folder else None)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a container
        options.append("--allow-root")
    start = "--LabApp.default_url=/lab/tree/00_start_here.ipynb"
    saving = "--ContentsManager.pre_save_hook=treebias.run.notebooks.forget_widgets"
    with chdir(root):  # in this process, so that no signal can leave the server behind
        LabApp.launch_instance([start, saving, *options])
