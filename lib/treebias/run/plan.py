"""What a run was asked for: its notebooks, their checked parameters, and their studies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError, unknown_name
from treebias.engine.jobs.messages import note
from treebias.engine.study.study import Study
from treebias.engine.values import literal
from treebias.notebook.lesson import file_prefix
from treebias.parameters import Parameters, check_parameters
from treebias.presets.scales import SETTINGS, Scale, settings_of
from treebias.run.notebooks import Notebook, find_notebooks, left_out, readers_copies


@dataclass(frozen=True)
class Plan:
    scale: Scale
    out: Path
    parameters: dict[Notebook, dict[str, Any]]  # in reading order
    recompute: bool
    unasked: Sequence[Notebook] = ()  # these only show their stored results

    @property
    def asked(self) -> dict[Notebook, dict[str, Any]]:
        return {n: own for n, own in self.parameters.items() if n not in self.unasked}

    def studies(self) -> list[Study]:
        return [study for notebook, own in self.asked.items() for study in notebook.studies(own)]


def plan_run(given: Mapping[str, str], only: Sequence[str], recompute: bool = True) -> Plan:
    """Check names and types before any work. `given` holds parameters and settings."""
    find = partial(find_notebooks, root=readers_copies())
    notebooks = find(only)
    known = dict.fromkeys(name for notebook in notebooks for name in notebook.defaults)
    for name in given:
        if name not in {*known, *SETTINGS, "scale", "recompute", "out_dir"}:
            if takers := [n.name for n in find() if name in n.defaults]:
                raise InputError(f"{name} is a parameter of {takers[0]}, which --only leaves out")
            raise unknown_name("parameter", name, [*known, *SETTINGS])

    _refuse_namesakes(notebooks)
    for copy in () if only else left_out(readers_copies()):
        note(f"{copy.name} gives another name to its Lesson, so it runs only if --only names it.")
    private: dict[Notebook, dict[str, Any]] = {
        n: {
            k: v if type(n.defaults[k]) is str else literal(v)
            for k, v in given.items()
            if _is_private(n, k)
        }
        for n in notebooks
    }
    given = {
        name: text
        for name, text in given.items()
        if not any(name in own for own in private.values())
        or any(_shares(n, name) for n in notebooks)
    }

    values: dict[str, Any] = {"scale": "laptop", "overrides": {}, "recompute": recompute}
    values |= {name: text for name, text in given.items() if name not in SETTINGS}
    settings = {name: text for name, text in given.items() if name in SETTINGS}
    settings |= {name: literal(text) for name, text in settings.items() if text.startswith("{")}
    values["overrides"] = check_parameters({"overrides": values["overrides"]})["overrides"]
    for name in values["overrides"].keys() & settings.keys():
        raise InputError(f"{name} is given twice, by itself and in overrides")
    values["overrides"] |= settings
    for name in values["overrides"].keys() & SETTINGS.keys():
        if not any(name in settings_of(notebook.name) for notebook in notebooks):
            raise InputError(f"{name} is a setting of notebooks that --only leaves out")
    if values["scale"] == "paper":
        values.setdefault("glue", True)  # one of Table 1's columns
    values.setdefault("out_dir", Path("runs", values["scale"]))
    values = check_parameters(values)
    scale, out = values["scale"], values.pop("out_dir")
    overrides = {name: getattr(scale, name) for name in values["overrides"]}
    values |= {"scale": scale.name, "overrides": overrides}
    values = {name: _as_json(value) for name, value in values.items()}

    parameters = {
        n: {k: v for k, v in values.items() if k in n.defaults} | private[n] for n in notebooks
    }
    for notebook, own in parameters.items():
        if "overrides" in own:
            bearing = settings_of(notebook.name)
            own["overrides"] = {k: v for k, v in own["overrides"].items() if k in bearing}
        check_parameters(
            {k: v for k, v in (notebook.defaults | own).items() if not _is_private(notebook, k)}
        )
    asks_for_all = scale.name == "smoke" or ("recompute" in given and values["recompute"])
    unasked = [] if asks_for_all else _unasked(notebooks, only, given, find)
    parameters |= {notebook: {} for notebook in unasked}
    return Plan(scale, out, parameters, values["recompute"], unasked)


def _is_private(notebook: Notebook, name: str) -> bool:
    """Whether it declares a parameter with a meaning of its own, which we cannot check."""
    ours = (
        Parameters.model_fields
        if notebook.has_lesson
        else ("scale", "overrides", "recompute", "out_dir")
    )
    return name in notebook.defaults and name not in ours


def _shares(notebook: Notebook, name: str) -> bool:
    """Whether it takes this name in our meaning."""
    is_setting = "overrides" in notebook.defaults and name in settings_of(notebook.name)
    return is_setting or (name in notebook.defaults and not _is_private(notebook, name))


def _refuse_namesakes(notebooks: Sequence[Notebook]) -> None:
    firsts: dict[str, Notebook] = {}
    for own in notebooks:
        if (first := firsts.setdefault(prefix := file_prefix(own.lesson_name), own)) != own:
            raise InputError(f"{first.name} and {own.name} would both write {prefix}_…; rename one")


def _as_json(value: Any) -> Any:
    """papermill writes parameters into a cell, and into the notebook's JSON."""
    if isinstance(value, Mapping):
        return {name: _as_json(own) for name, own in value.items()}
    return str(value) if isinstance(value, Path) else [*value] if type(value) is tuple else value


def _unasked(
    notebooks: list[Notebook],
    only: Sequence[str],
    given: Iterable[str],
    find: Callable[..., list[Notebook]],
) -> list[Notebook]:
    """Those beyond the papers take hours, so they wait to be named, or given a parameter."""
    beyond = [notebook for notebook in notebooks if notebook.is_beyond_the_papers]
    selections = [find([name]) for name in only]
    selections += [[n for n in find() if name in n.defaults] for name in given]
    asked = {notebook for own in selections if set(own) <= set(beyond) for notebook in own}
    return [notebook for notebook in beyond if notebook not in asked]
