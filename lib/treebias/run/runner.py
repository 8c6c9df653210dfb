"""`treebias run`: check everything, execute the notebooks, write the report, update the store."""

import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from treebias.errors import InputError, TreebiasError, unknown_name
from treebias.jobs.files import locked
from treebias.jobs.local import side_by_side
from treebias.jobs.messages import note
from treebias.jobs.paths import is_checkout, project_dir
from treebias.jobs.scheduler import RERUN_SETTING, run_jobs
from treebias.parameters import check_parameters, setting_value
from treebias.run.notebooks import (
    Notebook,
    NotebookError,
    commit_outputs,
    environment,
    find_notebooks,
    render,
)
from treebias.run.planning import planned_jobs
from treebias.run.report import Execution, write_report
from treebias.run.supply import Supply
from treebias.show import manifest
from treebias.show.manifest import Manifest
from treebias.study.scales import SETTINGS, Scale
from treebias.study.store import Store

_OUTPUTS = ("index.html", "notebooks", "figures", "tables", "results")
_RUN = "run"  # the manifest that lists the executed notebooks
_NOTEBOOKS_AT_ONCE = 2  # each holds a gigabyte, and this may be a cluster's login node


@dataclass(frozen=True)
class Plan:
    scale: Scale
    out: Path
    parameters: dict[Notebook, dict[str, Any]]  # in the order in which they run
    recompute: bool
    unasked: Sequence[Notebook] = ()  # these only show their stored results

    @property
    def asked(self) -> dict[Notebook, dict[str, Any]]:
        return {n: own for n, own in self.parameters.items() if n not in self.unasked}


def plan_run(given: Mapping[str, str], only: Sequence[str], update: bool) -> Plan:
    """Check names, types and folders before any work. `given` holds parameters and settings."""
    notebooks = find_notebooks(only)
    known = dict.fromkeys(name for notebook in notebooks for name in notebook.defaults)
    for name in given:
        if name not in {*known, *SETTINGS, "scale", "seeds", "recompute"}:
            if takers := [n.name for n in find_notebooks() if name in n.defaults]:
                raise InputError(f"{name} is a parameter of {takers[0]}, which --only leaves out")
            raise unknown_name("parameter", name, [*known, *SETTINGS])
    values: dict[str, Any] = {"scale": "laptop", "overrides": {}, "recompute": True}
    values |= {name: text for name, text in given.items() if name not in SETTINGS}
    values["overrides"] = check_parameters({"overrides": values["overrides"]})["overrides"] | {
        name: setting_value(name, text) for name, text in given.items() if name in SETTINGS
    }
    if values["scale"] == "paper":
        values.setdefault("glue", True)  # one of Table 1's columns
    values.setdefault("out_dir", Path("runs", values["scale"]))
    checked = check_parameters(values)
    scale, out = checked["scale"], checked["out_dir"]
    values = checked | {"scale": scale.name, "out_dir": str(out)}
    values = {name: str(v) if isinstance(v, Path) else v for name, v in values.items()}
    if update and not is_checkout():
        raise InputError("--update changes the project's own files, so it needs a clone")

    parameters = {n: {k: v for k, v in values.items() if k in n.defaults} for n in notebooks}
    for notebook, own in parameters.items():
        if update and "seeds" in notebook.defaults and own.get("seeds") is None:
            own["seeds"] = _stored_seeds(notebook, scale)
        check_parameters(notebook.defaults | own)
    asks_for_all = scale.name == "smoke" or ("recompute" in given and checked["recompute"])
    unasked = [] if asks_for_all else _unasked(notebooks, only, given)
    for notebook in notebooks:
        if notebook not in unasked and notebook.own_scale not in (None, scale.name):
            note(f"{notebook.name} is recomputed only with --scale {notebook.own_scale}.")
            unasked.append(notebook)
    parameters |= {notebook: {"out_dir": str(out)} for notebook in unasked}
    _check_ours(out, notebooks)
    return Plan(scale, out, parameters, checked["recompute"], unasked)


def _unasked(
    notebooks: list[Notebook], only: Sequence[str], given: Iterable[str]
) -> list[Notebook]:
    """Those beyond the papers take hours, so they wait to be named, or given a parameter."""
    beyond = [notebook for notebook in notebooks if notebook.is_beyond_the_papers]
    selections = [find_notebooks([name]) for name in only]
    selections += [[n for n in find_notebooks() if name in n.defaults] for name in given]
    asked = {notebook for own in selections if set(own) <= set(beyond) for notebook in own}
    return [notebook for notebook in beyond if notebook not in asked]


def _stored_seeds(notebook: Notebook, scale: Scale) -> int:
    if notebook.is_beyond_the_papers:
        return scale.stored_control_seeds
    return scale.stored_lm_seeds if notebook.name.startswith("branching/") else scale.stored_seeds


def execute_run(plan: Plan, force: bool, update: bool) -> Path:
    """Returns the report. It is written even when a notebook fails, and then says so."""
    settings = {RERUN_SETTING: uuid.uuid4().hex} if force else {}
    if not sys.stderr.isatty():
        settings["TQDM_MININTERVAL"] = "30"  # a kernel cannot tell that it writes to a log file
    with locked(plan.out / manifest.FOLDER, f"Waiting for another run that writes to {plan.out}."):
        _clear(plan.out)
        Manifest(files=_executed_files(plan.parameters)).save(plan.out, _RUN)
        executions: list[Execution] = []
        failure = None
        try:
            with environment(settings):
                _execute(plan, executions)
        except TreebiasError as error:
            failure = error
        except KeyboardInterrupt:
            note("Interrupted. Finished jobs are kept, and the next run takes up the rest.")
            raise
        report = write_report(plan.out, plan.scale, executions, failure)
        if failure:
            raise failure
        if update:
            _update(plan)
    return report


def _execute(plan: Plan, executions: list[Execution]) -> None:
    """All jobs go first and together, so that no worker idles while a notebook waits for one."""
    supply = Supply()
    if plan.recompute and (jobs := planned_jobs(plan.asked, supply)):
        run_jobs(jobs)
    for failure in supply.failures.values():
        raise failure
    calls = [
        partial(_execute_one, f"[{number}/{len(plan.parameters)}]", notebook, own, plan.out)
        for number, (notebook, own) in enumerate(plan.parameters.items(), 1)
    ]
    # Only if their jobs are done, so that the notebooks start no workers of their own.
    with closing(side_by_side(calls, _NOTEBOOKS_AT_ONCE if plan.recompute else 1)) as outcomes:
        for execution, error in outcomes:
            executions.append(execution)
            if error:
                raise error


def _execute_one(
    place: str, notebook: Notebook, parameters: dict[str, Any], out: Path
) -> tuple[Execution, NotebookError | None]:
    note(f"{place} {notebook.name}")
    executed, began, failure = out / "notebooks" / f"{notebook.name}.ipynb", time.monotonic(), None
    try:
        notebook.execute(executed, parameters)
    except NotebookError as error:
        failure = error
    if executed.exists():
        render(executed)
    return Execution(notebook, parameters, time.monotonic() - began), failure


def _executed_files(notebooks: Iterable[Notebook]) -> list[str]:
    return [f"notebooks/{n.name}.{kind}" for n in notebooks for kind in ("ipynb", "html")]


def _check_ours(out: Path, notebooks: list[Notebook]) -> None:
    """Refuse a folder in which the run would overwrite what no earlier run wrote."""
    earlier = set(Manifest.load(out, _RUN).files)
    for name in set(_executed_files(notebooks)) - earlier if earlier else _OUTPUTS:
        if (out / name).exists():
            raise InputError(f"{out / name}: not from a treebias run; choose another --out")


def _clear(out: Path) -> None:
    """Remove what an earlier run wrote, so that none of it passes for this run's. No other file."""
    written = []
    for path in (out / manifest.FOLDER).glob("*.json"):
        written += [*(out / file for file in Manifest.load(out, path.stem).files), path]
    for folder in (manifest.FOLDER, *_OUTPUTS[1:]):
        written += (out / folder).rglob(f".*.{'[0-9a-f]' * 8}.tmp")  # half written at a kill
    # The run's own list stays until it is replaced: it marks the folder as ours, if we are stopped.
    marker = out / manifest.FOLDER / f"{_RUN}.json"
    for path in [*Store(out / "results").files(), *written]:
        if path != marker and out.resolve() in path.resolve().parents:
            path.unlink(missing_ok=True)


def _update(plan: Plan) -> None:
    fresh = Store(plan.out / "results").records
    if fresh:
        Store.of_scale(plan.scale.name).merge(fresh)
    note(f"Merged {len(fresh)} jobs into data/results/{plan.scale.name}.")
    # Kept if a notebook fails, since the error points into it.
    scratch = Path(tempfile.mkdtemp(prefix="treebias-"))
    for notebook in find_notebooks():
        note(f"Refreshing {notebook.name} from the store")
        notebook.execute(scratch / "executed.ipynb", {"out_dir": str(scratch)})
        commit_outputs(scratch / "executed.ipynb", notebook)
    shutil.copytree(scratch / "figures", project_dir() / "figures", dirs_exist_ok=True)
    shutil.rmtree(scratch)
