"""The stored intervals and verdicts, which show whether the code that judges claims has changed."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from treebias.core.errors import FormatError
from treebias.engine.jobs.files import check_format, digest, write_text
from treebias.engine.jobs.job import Row
from treebias.engine.lines import read_lines
from treebias.engine.study.claims import OPEN, Claim, Interval
from treebias.engine.study.csv_files import as_csv, unguarded
from treebias.engine.study.drift import COLUMNS
from treebias.engine.study.store import Store
from treebias.engine.study.study import Study

FORMAT = 1
VERDICT = "verdict"  # the kind of these rows among those that compare numbers
_ENDS = ("ours", "low", "high")
_STORED_COLUMNS = ("scale", "claim", "measure", *_ENDS, "verdict")


class Judged(NamedTuple):
    claim: Claim
    row: dict[str, Any]  # as in `claims.csv`


def store_verdicts(scale: str, studies: Mapping[str, Iterable[Study]]) -> None:
    """Judge the claims of each notebook's studies on the stored seeds, and keep the verdicts."""
    new: dict[str, Row] = {}
    for notebook, of_notebook in studies.items():
        for study in of_notebook:
            for key, (_, row) in _on_stored_seeds(study).items():
                if row["jobs"]:  # otherwise the page has computed it, perhaps with a reader's code
                    new[key] = {"notebook": notebook} | {
                        name: row[name] for name in _STORED_COLUMNS
                    }
    if not new:
        return
    replaced = {_title(row) for row in new.values()}
    kept = {key: row for key, row in _read(scale).items() if _title(row) not in replaced}
    rows = [row | {"key": key, "format": FORMAT} for key, row in (kept | new).items()]
    write_text(_path(scale), as_csv(sorted(rows, key=_title)))


def compare_verdicts(study: Study) -> pd.DataFrame:
    """Give a row for each claim whose verdict is stored, in the columns of `drift.compare`.

    The stored seeds must give the very interval that is stored. If the same seeds were all
    trained again, then they must give the stored verdict too.
    """
    stored = _stored_for(study)
    # Where the numbers themselves differ, as after training on a GPU, their own rows say so.
    shown = _judged(study) if (study.drift.status == "agrees").all() else {}
    rows = []
    for key, (claim, row) in _on_stored_seeds(study).items():
        if key not in stored:
            continue
        was, now = _in_words(stored[key]), _in_words(row)
        if was == now and key in shown and shown[key].row["verdict"] != row["verdict"]:
            now = _in_words(shown[key].row)
        about = dict.fromkeys(("condition", "seed", "step", "split", "unit", "job"), "")
        about |= {"measure": VERDICT, "kind": VERDICT, "row": claim.text, "status": "agrees"}
        if was != now:
            about |= {"row": f"{claim.text}: {now}, but stored as {was}", "status": "differs"}
        rows.append(about)
    return pd.DataFrame(rows, columns=COLUMNS)


def unstored_verdicts(study: Study) -> list[str]:
    """Name the claims that the study shows, for which no verdict on the same jobs is stored."""
    stored = _stored_for(study)
    return [claim.text for key, (claim, _) in _judged(study).items() if key not in stored]


def unjudged_verdicts(notebook: str, studies: Sequence[Study]) -> list[str]:
    """Name the notebook's stored verdicts at these settings that none of its studies has given."""
    judged = {key for study in studies for key in _on_stored_seeds(study)}
    return [
        str(row["claim"])
        for study in studies
        for key, row in _read(study.scale.name).items()
        if (row["notebook"], row["scale"]) == (notebook, study.experiment.title)
        and key not in judged
    ]


def unguarded_findings(study: Study) -> Iterator[str]:
    """Name the findings that numbers within their tolerances could undo."""
    drift = study.drift
    is_main = drift.measure.isin(study.scale.tolerances.main_measures)
    main_results = drift[is_main & drift.split.isin(["test", ""])]
    for claim, row in _on_stored_seeds(study).values():
        if row["verdict"] not in ("holds", "reversed") or row["gate"] != OPEN:
            continue
        of_claim = main_results[main_results.job.isin(row["jobs"].split())]
        # Where two models are compared, each of them may move by its tolerance.
        slack = of_claim.groupby("condition").tolerance.max().sum()
        ends = (row["ours"] - slack, row["ours"] + slack)
        if slack and any(claim.rule(Interval(end, end, end)) != row["verdict"] for end in ends):
            yield claim.text


def _title(row: Row) -> tuple[str, ...]:
    """Give what a stored verdict is to people, whatever its key."""
    return tuple(str(row[name]) for name in ("notebook", "scale", "claim", "measure"))


def _on_stored_seeds(study: Study) -> dict[str, Judged]:
    stored = study.as_stored
    return _judged(stored) if stored else {}


def _judged(study: Study) -> dict[str, Judged]:
    """Give each claim that was run, under a key that covers all that its interval depends on.

    The key has all the study's jobs, so a claim that comes to read the wrong ones still has it.
    """
    by_key = {}
    jobs = sorted({job.key for seed in study.seeds for _, job in study.shown(seed)})
    for claim, row in study.judged:
        if claim.contrast is None:
            continue
        family = []
        if claim.family:
            family = [other.text for other, _ in study.judged if other.family == claim.family]
        key = digest([claim.text, claim.measure, family, jobs, study.experiment.changes])
        by_key[key[:16]] = Judged(claim, row)
    return by_key


def _in_words(row: Mapping[str, Any]) -> str:
    ours, low, high = (math.nan if row[name] == "" else float(row[name]) for name in _ENDS)
    return f"{row['verdict']} at {ours:g} ({low:g} to {high:g})"


def _stored_for(study: Study) -> dict[str, Row]:
    """Give the stored verdicts by key, with those on the jobs that the scale shares."""
    return _read(study.scale.shared_store) | _read(study.scale.name)


def _path(scale: str) -> Path:
    return Store.of_scale(scale).folder / "verdicts.csv"


def _read(scale: str) -> dict[str, Row]:
    path = _path(scale)
    if not path.exists():
        return {}
    reader = csv.DictReader(f"{line}\n" for _, line in read_lines(path))
    rows = {}
    for row in reader:
        if not str(row.get("format")).isdigit():
            detail = "this row is cut short; restore the file"
            raise FormatError(str(path), reader.line_num, "damaged", detail)
        check_format(path, int(row.pop("format")), FORMAT)
        key = row.pop("key")
        rows[key] = {column: unguarded(cell) for column, cell in row.items()}
    return rows
