"""What every notebook does besides teaching: check its parameters, and show and save results."""

import base64
import io
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from treebias.core.errors import InputError, unknown_name
from treebias.engine.jobs.files import write_json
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
from treebias.show.display import as_caption, as_image, as_paragraph, show, show_table
from treebias.show.manuscript import as_pdf
from treebias.show.privacy import discreet
from treebias.show.svg import Drawing

PAGE_FORMAT = 1
NAME_SETTING = "_TREEBIAS_NOTEBOOK"  # how `treebias run` tells a copy that it is not the original
OTHER_SETTINGS = (
    "These are not the stored results that the text of this page describes, "
    "so the text may not fit the figures and tables."
)
_NOT_SETTINGS = ("scale", "overrides", "seeds", "recompute", "out_dir")


@dataclass
class Page:
    """What a notebook showed, noted in its output folder for the report to gather."""

    # In the order shown. Each has "text"; or "image" and "caption"; or "table", "name", "caption".
    items: list[dict[str, str]] = field(default_factory=list)
    shared: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # rows of run-wide tables


class Lesson:
    """`name` is the notebook's path below `notebooks/`, without `.ipynb`.

    Checked parameters are read as `lesson["seeds"]`. Without an `out_dir`, nothing is written.
    """

    def __init__(self, name: str, **parameters: Any) -> None:
        self.studies: list[Study] = []
        # A notebook of a user's may have parameters of its own.
        ours = {key: own for key, own in parameters.items() if key in Parameters.model_fields}
        self.parameters = parameters | check_parameters(ours)
        self._settings = settings_of(name)
        self._chosen = {k: own for k, own in self.parameters.items() if k not in _NOT_SETTINGS}
        _refuse_unused(name, self.parameters.get("overrides") or {})
        name = self._name = os.environ.get(NAME_SETTING, name)
        self._prefix = file_prefix(name)
        self._page, self._out = Page(), None
        if out := self.parameters.get("out_dir"):
            self._out = Folder(out, self._prefix)
            self._out.check(file_patterns(name), TABLES)
        self._hide = discreet(parameters)
        self._page_claims: list[str] = []  # those that the page makes, beside its experiments'

    def __getitem__(self, name: str) -> Any:
        return self.parameters[name]

    @property
    def scale(self) -> Scale:
        scale: Scale = self["scale"]
        return scale

    def study(self, experiment: Experiment, **instead: Any) -> Study:
        """On the notebook's `seeds`, and as it says to `recompute`, unless told `instead`.

        Nothing runs until a row is wanted. So `treebias run` can execute the cells that are tagged
        `experiment`, and start the jobs of all notebooks together.
        """
        asked = self.parameters | instead
        self.studies.append(
            Study(experiment, asked.get("seeds"), asked.get("recompute", False), True)
        )
        return self.studies[-1]

    def say(self, text: str) -> None:
        show(as_paragraph(text := self._hide(text)), text)
        self._note({"text": text})

    def shows_stored(self, study: Study, scale: str = "laptop", unless: object = False) -> bool:
        """Tell whether the study has the stored results that the page's text is about.

        If it has, the page goes on to assert what its text says. If not, the reader is told.
        `unless` stands for any further parameter that would change the results.
        """
        is_usual = study.scale == get_scale(scale) and not study.experiment.changes
        if is_usual and study.as_stored is study and not unless:
            return True
        if {"text": OTHER_SETTINGS} not in self._page.items:
            self.say(OTHER_SETTINGS)
        return False

    def same(
        self, method: str, yours: Callable[..., Any], cases: Iterable[Any], about: str, **using: Any
    ) -> None:
        """Say whether a function on the page equals the library's `method`, or where not."""
        text = self._hide(compared(method, yours, cases, about, **using))
        show(as_paragraph(text), text)

    def figure(self, name: str, figure: Figure | str, caption: str) -> None:
        """Show a plot, or a drawing given as SVG."""
        caption, figure = (
            self._hide(caption),
            getattr(figure, "figure", figure),
        )  # of axes or a grid
        if isinstance(figure, str):
            suffix, content = "svg", figure.encode()
            show(as_image(figure, caption), f"[{name}]")
        else:
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
            suffix, content = "png", buffer.getvalue()
            size = {"image/png": {"width": round(90 * figure.get_figwidth())}, "alt": caption}
            image = {"image/png": base64.b64encode(content).decode(), "text/plain": f"[{name}]"}
            display(image, raw=True, metadata=size)
        show(as_caption(caption), caption)
        if self._out:
            stem = f"figures/{self._prefix}_{name}"
            files = {f"{stem}.{suffix}": content}
            if isinstance(figure, Drawing | Figure):
                files[f"{stem}.pdf"] = as_pdf(figure)
            self._out.publish(files)
            self._note({"image": f"{stem}.{suffix}", "caption": caption})

    def table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        table = tables.flattened(table).map(self._hide).rename(columns=self._hide)
        show_table(table, caption := self._hide(caption))
        if self._out:
            self._out.publish(table_files(name := f"{self._prefix}_{name}", table))
            self._note({"table": tables.as_html(table), "name": name, "caption": caption})

    def settings(self, caption: str, *patterns: str) -> None:
        """Show the scale's settings whose names match, with `*` for any letters."""
        self.table("settings", settings_table(self.scale, settings_like(*patterns)), caption)

    def claims(self, study: Study, caption: str, *further: Claim) -> pd.DataFrame:
        """Show a study's claims with their verdicts, and add them to the run's `claims.csv`."""
        claims = study.verdicts(*further).map(self._hide)
        table, footnotes = tables.for_reading(claims)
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
        """The last step: keep the results of all studies, and compare them with the stored ones."""
        studies = [*self.studies, *further]
        compared = [part for study in studies for part in (study.drift, compare_verdicts(study))]
        drift = pd.concat([part for part in compared if len(part)] or [NO_DRIFT]).drop_duplicates()
        omitted = omissions(self._name, studies, self._page_claims)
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
        is_read = not any(study.local for study in studies)
        self.say("Nothing was computed again: the stored results were read." if is_read else text)

    def _note(self, *items: dict[str, str]) -> None:
        self._page.items += items
        if self._out and NAME_SETTING in os.environ:  # only `treebias run` writes a report
            write_json(page_file(self._out.path, self._prefix), PAGE_FORMAT, asdict(self._page))


def _refuse_unused(notebook: str, overrides: Iterable[str]) -> None:
    """papermill only warns of a name that the notebook lacks, and the defaults would run."""
    for name in set(overrides) - set(settings_of(notebook)):
        raise InputError(f"{name} is a setting of other notebooks, and has no effect on {notebook}")
    cells = getattr(get_ipython(), "user_ns", {}).get("In", [])
    for before, cell in pairwise(cells):
        if cell.startswith("# Parameters\n"):  # as papermill writes them, after the defaults
            known, given = (re.findall(r"(?m)^(\w+)(?::.*)? = ", own) for own in (before, cell))
            for name in (name for name in given if known and name not in known):
                if name in SETTINGS:
                    advice = f"""give it as -p overrides '{{"{name}": …}}'"""
                    raise InputError(f"{name} is a setting of the scale; {advice}")
                raise unknown_name("parameter", name, known)


def file_prefix(notebook: str) -> str:
    """`pretraining/4.1_dependency_vs_constituency` writes files that start `pretraining_4.1`."""
    *folders, name = notebook.split("/")
    return "_".join([*folders, name.partition("_")[0] if name[0].isdigit() else name])


def file_patterns(notebook: str) -> list[str]:
    kinds = dict.fromkeys(("png", "svg", "pdf"), "figures") | dict.fromkeys(
        ("csv", "tex"), "tables"
    )
    shown = [f"{folder}/{file_prefix(notebook)}_*.{kind}" for kind, folder in kinds.items()]
    return [*shown, f"{ROWS}/{file_prefix(notebook)}/*.csv"]


def page_file(out: Path, prefix: str) -> Path:
    return out / HIDDEN / "pages" / f"{prefix}.json"


def table_files(name: str, table: pd.DataFrame) -> dict[str, str]:
    return {
        f"tables/{name}.csv": as_csv(table),
        f"tables/{name}.tex": tables.as_latex(table),
    }


def settings_table(scale: Scale, names: Iterable[str] = SETTINGS) -> pd.DataFrame:
    def text(name: str, value: Any) -> str:
        tuned = (
            f"; {chosen} for {arm}"
            for arm, setting, chosen in scale.tuned
            if setting == name and chosen != value
        )
        values = value if isinstance(value, tuple) else [value]
        return ", ".join(map(str, values)) + "".join(tuned)

    rows = [(name, text(name, scale.shown(name)), SETTINGS[name]) for name in names]
    return pd.DataFrame(rows, columns=["setting", "value", "meaning"])


def provenance(studies: Iterable[Study]) -> pd.DataFrame:
    """A row for each job: where its numbers come from."""
    rows = []
    for source, key, record in (own for study in studies for own in study.records()):
        facts = record.provenance
        row = {"source": source, "job": key}
        row |= {name: str(record.labels.get(name, "")) for name in ("condition", "seed", "changes")}
        row |= {name: facts[name] for name in ("finished", "seconds")}
        row["machine"] = f"{facts['processor']}, {facts['system']}"
        row["device"] = facts.get("device", "cpu")
        row["versions"] = ", ".join(f"{k} {v}" for k, v in facts["versions"].items())
        rows.append(row | {"commit": facts.get("commit", "")})
    return pd.DataFrame(rows).drop_duplicates()
