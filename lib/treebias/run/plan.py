"""What a run was asked for: its notebooks, their checked parameters, and their studies.

Modules that import pandas are imported late, so that a mistyped name is refused without that wait.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treebias.core.errors import InputError, unknown_name
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.origins import Origins
from treebias.engine.values import literal
from treebias.parameters import Parameters, check_parameters
from treebias.presets.scales import SETTINGS, Scale, settings_of
from treebias.run.notebooks import Notebook, find_notebooks, left_out, readers_copies

if TYPE_CHECKING:
    from treebias.engine.study.study import Study

_RUN_PARAMETERS = ("scale", "overrides", "recompute", "out_dir")  # the same in any notebook


@dataclass(frozen=True)
class Plan:
    """This holds all that a run is to do, after its names and values have been checked."""

    scale: Scale
    out: Path
    parameters: dict[Notebook, dict[str, Any]]  # in reading order
    recompute: bool
    unasked: Sequence[Notebook] = ()  # these only show their stored results

    @property
    def asked(self) -> dict[Notebook, dict[str, Any]]:
        """Give the parameters of the notebooks whose jobs the run is to do."""
        return {
            notebook: parameters
            for notebook, parameters in self.parameters.items()
            if notebook not in self.unasked
        }

    @property
    def origins(self) -> Origins:
        from treebias.engine.study.store import stored_at

        return Origins.for_reading(stored_at(self.scale), self.recompute, self.scale.is_cheap)

    def studies(self) -> "list[Study]":
        return [
            study
            for notebook, parameters in self.asked.items()
            for study in notebook.studies(parameters)
        ]


def plan_run(given: Mapping[str, str], only: Sequence[str], recompute: bool = True) -> Plan:
    """Choose the notebooks, and check all names and values before any work.

    `given` holds parameters and settings as a shell gave them, and `only` the names of notebooks.
    """
    notebooks = _find(only)
    _refuse_unknown(given, notebooks)
    if not only:
        for copy in left_out(readers_copies()):
            note(f"{copy.name} gives another name to its Lesson, so it runs only with --only.")

    common = {name: text for name, text in given.items() if _is_common(name, notebooks)}
    scale, out, values = _checked(common, notebooks, recompute)
    parameters = {notebook: _parameters_of(notebook, values, given) for notebook in notebooks}
    _refuse_namesakes(notebooks)

    asks_for_all = scale.name == "smoke" or ("recompute" in common and values["recompute"])
    unasked = [] if asks_for_all else _unasked(notebooks, only, common)
    for notebook in unasked:
        parameters[notebook] = {}
    return Plan(scale, out, parameters, values["recompute"], unasked)


def _find(only: Sequence[str] = ()) -> list[Notebook]:
    return find_notebooks(only, root=readers_copies())


def _refuse_unknown(names: Iterable[str], notebooks: Sequence[Notebook]) -> None:
    """Refuse a name that is neither a setting nor a parameter of these notebooks."""
    known = dict.fromkeys(name for notebook in notebooks for name in notebook.defaults)
    for name in names:
        if name in (*known, *SETTINGS, "scale", "recompute", "out_dir"):
            continue
        takers = [notebook.name for notebook in _find() if name in notebook.defaults]
        if takers:
            raise InputError(
                f"{name} is a parameter of {takers[0]}, which --only leaves out. "
                f"Add that notebook, or leave out {name}."
            )
        raise unknown_name("parameter", name, [*known, *SETTINGS])


def _refuse_namesakes(notebooks: Sequence[Notebook]) -> None:
    """Refuse two notebooks whose files would have the same names."""
    from treebias.notebook.lesson import file_prefix

    by_prefix: dict[str, Notebook] = {}
    for notebook in notebooks:
        prefix = file_prefix(notebook.lesson_name)
        first = by_prefix.setdefault(prefix, notebook)
        if first != notebook:
            raise InputError(
                f"{first.name} and {notebook.name} would both write {prefix}_…; rename one"
            )


def _is_private(notebook: Notebook, name: str) -> bool:
    """Tell whether the notebook gives this parameter a meaning that we cannot check."""
    checked = Parameters.model_fields if notebook.has_lesson else _RUN_PARAMETERS
    return name in notebook.defaults and name not in checked


def _is_common(name: str, notebooks: Sequence[Notebook]) -> bool:
    """Tell whether a name has its usual meaning in this run, and not only a private one."""
    for notebook in notebooks:
        is_setting = "overrides" in notebook.defaults and name in settings_of(notebook.name)
        if is_setting or (name in notebook.defaults and not _is_private(notebook, name)):
            return True
    return not any(_is_private(notebook, name) for notebook in notebooks)


def _checked(
    given: Mapping[str, str], notebooks: Sequence[Notebook], recompute: bool
) -> tuple[Scale, Path, dict[str, Any]]:
    """Check what is given, and give the run's scale, its folder, and its parameters as JSON."""
    values: dict[str, Any] = {"scale": "laptop", "recompute": recompute}
    values |= {name: text for name, text in given.items() if name not in SETTINGS}
    values["overrides"] = _overrides(given, notebooks)
    if values["scale"] == "paper":
        values.setdefault("glue", True)  # one of Table 1's columns
    values.setdefault("out_dir", Path("runs", values["scale"]))

    values = check_parameters(values)
    scale, out = values["scale"], values.pop("out_dir")
    values["scale"] = scale.name
    values["overrides"] = {name: getattr(scale, name) for name in values["overrides"]}
    return scale, out, _as_json(values)


def _overrides(given: Mapping[str, str], notebooks: Sequence[Notebook]) -> dict[str, Any]:
    """Gather the settings that are given in `overrides`, and those that are given by themselves."""
    checked = check_parameters({"overrides": given.get("overrides", {})})
    overrides: dict[str, Any] = checked["overrides"]
    for name, text in given.items():
        if name not in SETTINGS:
            continue
        if name in overrides:
            raise InputError(
                f"{name} is given twice, by itself and in overrides. Keep one of them."
            )
        overrides[name] = literal(text) if text.startswith("{") else text
    used = {name for notebook in notebooks for name in settings_of(notebook.name)}
    for name in overrides:
        if name in SETTINGS and name not in used:
            raise InputError(
                f"{name} is a setting of notebooks that --only leaves out, so it would do nothing"
            )
    return overrides


def _parameters_of(
    notebook: Notebook, values: Mapping[str, Any], given: Mapping[str, str]
) -> dict[str, Any]:
    """Pick those of the run's checked `values` that a notebook takes, and add its private ones."""
    parameters = {name: value for name, value in values.items() if name in notebook.defaults}
    if "overrides" in parameters:
        settings = settings_of(notebook.name)
        parameters["overrides"] = {
            name: value for name, value in parameters["overrides"].items() if name in settings
        }
    for name, text in given.items():
        if _is_private(notebook, name):
            takes_text = type(notebook.defaults[name]) is str
            parameters[name] = text if takes_text else literal(text)

    # A value must also fit the notebook's other defaults, as a sentence must fit its heads.
    in_effect = notebook.defaults | parameters
    check_parameters(
        {name: value for name, value in in_effect.items() if not _is_private(notebook, name)}
    )
    return parameters


def _as_json(value: Any) -> Any:
    """Turn paths into text and tuples into lists, since papermill writes parameters as JSON."""
    if isinstance(value, Mapping):
        return {name: _as_json(part) for name, part in value.items()}
    if isinstance(value, Path):
        return str(value)
    if type(value) is tuple:
        return list(value)
    return value


def _unasked(
    notebooks: Sequence[Notebook], only: Sequence[str], given: Iterable[str]
) -> list[Notebook]:
    """List the notebooks beyond the papers that nothing has asked for, since they take hours.

    A name in `only`, or a `given` parameter, asks for them if it concerns no other notebook.
    """
    beyond = [notebook for notebook in notebooks if notebook.is_beyond_the_papers]
    selections = [_find([name]) for name in only]
    for name in given:
        selections.append([notebook for notebook in _find() if name in notebook.defaults])
    asked: set[Notebook] = set()
    for selection in selections:
        if set(selection) <= set(beyond):
            asked.update(selection)
    return [notebook for notebook in beyond if notebook not in asked]
