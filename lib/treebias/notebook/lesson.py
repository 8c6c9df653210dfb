"""A `Lesson` does a notebook's chores: it checks the parameters, and shows and saves results."""

import base64
import io
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import ExecutionResult
from IPython.display import display
from matplotlib.figure import Figure

from treebias.core.errors import InputError, unknown_name
from treebias.cost.telling import cost_of, tell_and_ask
from treebias.engine.jobs.files import write_json
from treebias.engine.jobs.messages import in_kernel
from treebias.engine.jobs.paths import project_dir
from treebias.engine.study.claims import Claim
from treebias.engine.study.csv_files import as_csv
from treebias.engine.study.drift import NO_DRIFT
from treebias.engine.study.folder import HIDDEN, Folder
from treebias.engine.study.outcome import NotReproduced, omissions, outcome
from treebias.engine.study.study import Experiment, Study
from treebias.engine.study.sweep import ROWS, rows_of
from treebias.engine.study.verdicts import compare_verdicts
from treebias.notebook.methods import compared
from treebias.parameters import Parameters, check_parameters
from treebias.presets.scales import SETTINGS, Scale, get_scale, settings_like, settings_of
from treebias.presets.tolerances import TABLES
from treebias.show import tables
from treebias.show.display import as_caption, as_image, show, show_table, show_text
from treebias.show.manuscript import as_pdf
from treebias.show.privacy import path_hider
from treebias.show.svg import Drawing

PAGE_FORMAT = 1
NAME_SETTING = "_TREEBIAS_NOTEBOOK"  # how `treebias run` tells a copy that it is not the original
OTHER_SETTINGS = (
    "The text of this page was written for other settings, so it may not fit these results."
)
_NOTICE_STYLE = "border-left:4px solid #D55E00;padding:.3em .7em;font-weight:bold"
_OUR_PAGES = ("00_start_here", "pretraining/", "branching/", "beyond/", "classroom/")
# The text of these pages describes this scale. That of our other pages describes `laptop`.
_TEXT_SCALES = {
    "pretraining/5_open_questions": "short-context",
    "beyond/a_gain_that_was_not_syntax": "gpt2-adamw",
    "beyond/learning_the_brackets": "short-context",
    "beyond/positive_control": "workstation",
}
_NOT_SETTINGS = ("scale", "overrides", "seeds", "recompute", "out_dir")


@dataclass
class Page:
    """A page records what a notebook showed, so that the run's report can show it again."""

    # In the order shown. Each has "text"; or "image" and "caption"; or "table", "name", "caption".
    items: list[dict[str, str]] = field(default_factory=list)
    shared: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # rows of run-wide tables


class Lesson:
    """A notebook makes one lesson, and shows its figures, tables and claims through it.

    `name` is the notebook's path below `notebooks/`, without `.ipynb`. The checked parameters are
    read as `lesson["seeds"]`. Nothing is saved unless one of them is an `out_dir`.
    """

    # This belongs to the class, since a failed set-up can leave an earlier lesson in the notebook.
    _has_set_up_failed = False

    def __init__(self, name: str, **parameters: Any) -> None:
        _watch_set_up()
        self.studies: list[Study] = []
        self._untold: list[Study] = []  # the reader has yet to learn what these cost
        # A user's notebook may have further parameters, which pass unchecked.
        known = {key: value for key, value in parameters.items() if key in Parameters.model_fields}
        self.parameters = parameters | check_parameters(known)
        self._settings = settings_of(name)
        self._chosen = {
            key: value for key, value in self.parameters.items() if key not in _NOT_SETTINGS
        }
        _refuse_unused_overrides(name, self.parameters.get("overrides") or {})
        _refuse_unknown_parameters()

        self._name = os.environ.get(NAME_SETTING, name)
        self._prefix = file_prefix(self._name)
        self._page = Page()
        self._out: Folder | None = None
        if out_dir := self.parameters.get("out_dir"):
            self._out = Folder(out_dir, self._prefix)
            self._out.check(file_patterns(self._name), TABLES)
        self._hide = path_hider(parameters)
        self._page_claims: list[str] = []  # those that the page makes, beside its experiments'
        self._has_other_settings = _differs_from_the_text(name, self.parameters)
        self._last_warned_cell: int | None = None

    def __getitem__(self, name: str) -> Any:
        return self.parameters[name]

    @property
    def scale(self) -> Scale:
        scale: Scale = self["scale"]
        return scale

    def study(self, experiment: Experiment, **instead: Any) -> Study:
        """Study an experiment with the notebook's `seeds` and `recompute`, or those given here.

        Nothing runs until a row is wanted. So `treebias run` can execute the cells that are tagged
        `experiment`, and start the jobs of all notebooks together. The first use of any study tells
        what they all cost, and in a live notebook long work then waits for consent.
        """
        asked = self.parameters | instead
        study = Study(experiment, asked.get("seeds"), asked.get("recompute", False), True)
        self.studies.append(study)
        if in_kernel() and NAME_SETTING not in os.environ:  # `treebias run` tells the cost itself
            study.before_work = self._tell_cost
            self._untold.append(study)
        return study

    def say(self, text: str) -> None:
        """Show a paragraph of text, which goes into the report too."""
        _refuse_after_failed_set_up()
        text = self._hide(text)
        show_text(text)
        self._note({"text": text})

    def shows_stored(self, study: Study, scale: str = "laptop", unless: object = False) -> bool:
        """Tell whether the study has the stored results that the page's text is about.

        If it has, the page goes on to assert what its text says. If not, the reader is told.
        `unless` stands for any further parameter that would change the results.
        """
        _refuse_after_failed_set_up()
        is_usual = study.scale == get_scale(scale) and not study.experiment.changes
        if is_usual and study.as_stored is study and not unless:
            if {"text": OTHER_SETTINGS} not in self._page.items:
                self._has_other_settings = False  # the reader may have named the stored seeds
            return True
        self._has_other_settings = True
        self._before_result()
        return False

    def same(
        self, method: str, yours: Callable[..., Any], cases: Iterable[Any], about: str, **using: Any
    ) -> None:
        """Say whether a function on the page equals the library's `method`, or where not."""
        _refuse_after_failed_set_up()
        show_text(self._hide(compared(method, yours, cases, about, **using)))

    def figure(self, name: str, figure: Figure | str, caption: str) -> None:
        """Show and save a plot, or a drawing that is given as SVG."""
        self._before_result()
        caption = self._hide(caption)
        figure = getattr(figure, "figure", figure)  # seaborn returns axes or a grid
        if isinstance(figure, str):
            suffix, content = "svg", figure.encode()
            show(as_image(figure, caption), f"[{name}]")
        else:
            suffix, content = "png", _show_plot(figure, name, caption)
        show(as_caption(caption), caption)
        if self._out:
            stem = f"figures/{self._prefix}_{name}"
            files = {f"{stem}.{suffix}": content}
            if isinstance(figure, Drawing | Figure):
                files[f"{stem}.pdf"] = as_pdf(figure)
            self._out.publish(files)
            self._note({"image": f"{stem}.{suffix}", "caption": caption})

    def table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        """Show a table, and save it as CSV and as LaTeX."""
        self._before_result()
        table = tables.flattened(table).map(self._hide).rename(columns=self._hide)
        caption = self._hide(caption)
        show_table(table, caption)
        if self._out:
            stem = f"{self._prefix}_{name}"
            self._out.publish(table_files(stem, table))
            self._note({"table": tables.as_html(table), "name": stem, "caption": caption})

    def settings(self, caption: str, *patterns: str) -> None:
        """Show the scale's settings whose names match, with `*` for any letters."""
        self.table("settings", settings_table(self.scale, settings_like(*patterns)), caption)

    def claims(self, study: Study, caption: str, *further: Claim) -> pd.DataFrame:
        """Show a study's claims with their verdicts, and add them to the run's `claims.csv`."""
        self._before_result()
        claims = study.verdicts(*further).map(self._hide)
        if claims.empty:  # as when the user's arms leave out all that a paper compares
            return claims
        table, footnotes = tables.claims_table(claims)
        show_table(table, self._hide(f"{caption} {footnotes}".strip()))
        self.share("claims", claims)
        self._page_claims += [claim.text for claim in further if claim.contrast is not None]
        return claims

    def share(self, name: str, table: pd.DataFrame) -> None:
        """Add these rows to the run's `tables/NAME.csv`."""
        if self._out and len(table):
            self._page.shared.setdefault(name, []).extend(self._hide(table.to_dict("records")))
            self._note()

    def check(self, *further: Study) -> None:
        """Keep the results of all studies and compare them with the stored ones. Call this last."""
        _refuse_after_failed_set_up()
        studies = [*self.studies, *further]
        comparisons = [part for study in studies for part in (study.drift, compare_verdicts(study))]
        filled = [comparison for comparison in comparisons if len(comparison)]
        drift = pd.concat(filled or [NO_DRIFT]).drop_duplicates()
        is_users = bool(self.parameters.get("arms") or self.parameters.get("pairs"))
        omitted = omissions(self._name, studies, self._page_claims, is_users)
        if self._out:
            claims = self._page.shared.get("claims", [])
            rows = rows_of(studies, claims, self._settings, self._chosen, self._hide)
            self._out.publish(
                {f"{ROWS}/{self._prefix}/{name}": text for name, text in rows.items()},
                {key: record for study in studies for key, record in study.local.items()},
            )
            self.share("provenance", provenance(studies))
            self.share("fresh_vs_stored", drift)
            self.share("not_checked", omitted)
        is_reproduced, text = outcome(drift, omitted)
        if is_reproduced is False:
            raise NotReproduced(self._hide(text))
        if any(study.local for study in studies):
            self.say(text)
        else:
            self.say("Nothing was computed again: the stored results were read.")

    def _before_result(self) -> None:
        """Stop after a failed set-up, and warn once in each cell if the text may not fit."""
        _refuse_after_failed_set_up()
        cell = getattr(get_ipython(), "execution_count", 0)
        if self._has_other_settings and cell != self._last_warned_cell:
            self._last_warned_cell = cell
            show_text(OTHER_SETTINGS, _NOTICE_STYLE)
            if {"text": OTHER_SETTINGS} not in self._page.items:
                self._note({"text": OTHER_SETTINGS})

    def _tell_cost(self) -> None:
        # The list is emptied first, since working out the cost may use an earlier study.
        studies, self._untold = self._untold, []
        try:
            if studies:
                tell_and_ask(cost_of(studies))
        except BaseException:  # after a refusal or an interrupt, the next use must ask again
            self._untold = studies
            raise

    def _note(self, *items: dict[str, str]) -> None:
        """Add items to this notebook's page of the report, and save the page as it now stands."""
        self._page.items += items
        if self._out and NAME_SETTING in os.environ:  # only `treebias run` writes a report
            write_json(page_file(self._out.path, self._prefix), PAGE_FORMAT, asdict(self._page))


def _watch_set_up() -> None:
    """Once the cell that is making a lesson has ended, record whether it has failed."""
    shell = get_ipython()
    if shell is None:
        return

    def record(result: ExecutionResult | None) -> None:
        shell.events.unregister("post_run_cell", record)
        Lesson._has_set_up_failed = result is None or not result.success

    Lesson._has_set_up_failed = False
    shell.events.register("post_run_cell", record)


def _refuse_after_failed_set_up() -> None:
    if Lesson._has_set_up_failed:
        raise InputError(
            "The cell that sets up this page has failed, so these results would be those of "
            "earlier settings. Its error is near the top, below the parameters. Correct that, "
            "and run all cells again."
        )


def _differs_from_the_text(notebook: str, parameters: Mapping[str, Any]) -> bool:
    """Tell whether one of our pages has another scale, overrides or seeds than its text has."""
    is_ours = (project_dir() / "notebooks" / f"{notebook}.ipynb").is_file()
    if not is_ours or not notebook.startswith(_OUR_PAGES) or "scale" not in parameters:
        return False
    text_scale = get_scale(_TEXT_SCALES.get(notebook, "laptop"))
    return parameters["scale"] != text_scale or parameters.get("seeds") is not None


def _show_plot(figure: Figure, name: str, description: str) -> bytes:
    """Display a plot as a PNG image, and give the image."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
    png = buffer.getvalue()
    image = {"image/png": base64.b64encode(png).decode(), "text/plain": f"[{name}]"}
    metadata = {"image/png": {"width": round(90 * figure.get_figwidth())}, "alt": description}
    display(image, raw=True, metadata=metadata)
    return png


def _refuse_unused_overrides(notebook: str, overrides: Iterable[str]) -> None:
    if unused := set(overrides) - set(settings_of(notebook)):
        raise InputError(
            f"{min(unused)} is a setting of other notebooks, and has no effect on {notebook}. "
            "Remove it from `overrides`."
        )


def _refuse_unknown_parameters() -> None:
    """Refuse a parameter that the notebook lacks. papermill would warn, and run the defaults."""
    executed_cells = getattr(get_ipython(), "user_ns", {}).get("In", [])
    for defaults_cell, cell in pairwise(executed_cells):
        if not cell.startswith("# Parameters\n"):  # papermill adds such a cell after the defaults
            continue
        known = _assigned_names(defaults_cell)
        unknown = [name for name in _assigned_names(cell) if name not in known]
        if known and unknown:
            name = unknown[0]
            if name in SETTINGS:
                raise InputError(
                    f"{name} is a setting of the scale, and not a parameter of this notebook. "
                    f"""Give it as -p overrides '{{"{name}": …}}'"""
                )
            raise unknown_name("parameter", name, known)


def _assigned_names(source: str) -> list[str]:
    return re.findall(r"(?m)^(\w+)(?::.*)? = ", source)


def file_prefix(notebook: str) -> str:
    """Give the start of the name of every file that a notebook writes.

    >>> file_prefix("pretraining/4.1_dependency_vs_constituency")
    'pretraining_4.1'
    """
    *folders, name = notebook.split("/")
    if name[0].isdigit():
        name = name.partition("_")[0]
    return "_".join([*folders, name])


def file_patterns(notebook: str) -> list[str]:
    """List glob patterns for all the files that a notebook may write in its output folder."""
    prefix = file_prefix(notebook)
    return [
        *(f"figures/{prefix}_*.{suffix}" for suffix in ("png", "svg", "pdf")),
        *(f"tables/{prefix}_*.{suffix}" for suffix in ("csv", "tex")),
        f"{ROWS}/{prefix}/*.csv",
    ]


def page_file(out: Path, prefix: str) -> Path:
    return out / HIDDEN / "pages" / f"{prefix}.json"


def table_files(name: str, table: pd.DataFrame) -> dict[str, str]:
    return {
        f"tables/{name}.csv": as_csv(table),
        f"tables/{name}.tex": tables.as_latex(table),
    }


def settings_table(scale: Scale, names: Iterable[str] = SETTINGS) -> pd.DataFrame:
    """Tabulate the value and the meaning of each of these settings."""
    rows = [(name, _setting_text(scale, name), SETTINGS[name]) for name in names]
    return pd.DataFrame(rows, columns=["setting", "value", "meaning"])


def _setting_text(scale: Scale, name: str) -> str:
    """Write a setting's value, followed by any other value that was tuned for a single arm."""
    value = scale.shown(name)
    text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    for arm, setting, tuned_value in scale.tuned:
        if setting == name and tuned_value != value:
            text += f"; {tuned_value} for {arm}"
    return text


def provenance(studies: Iterable[Study]) -> pd.DataFrame:
    """Tabulate, for each job, when and where it ran and with which versions of the code."""
    rows = []
    for study in studies:
        for source, key, record in study.records():
            facts = record.provenance
            labels = {
                name: str(record.labels.get(name, "")) for name in ("condition", "seed", "changes")
            }
            versions = [f"{package} {version}" for package, version in facts["versions"].items()]
            rows.append(
                {
                    "source": source,
                    "job": key,
                    **labels,
                    "finished": facts["finished"],
                    "seconds": facts["seconds"],
                    "machine": f"{facts['processor']}, {facts['system']}",
                    "device": facts.get("device", "cpu"),
                    "versions": ", ".join(versions),
                    "commit": facts.get("commit", ""),
                }
            )
    return pd.DataFrame(rows).drop_duplicates()
