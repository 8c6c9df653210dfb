"""`Evaluations` holds the scores of one or more models, and lays them out in tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from treebias.engine.jobs.messages import aligned
from treebias.evaluation.details import add_users_columns
from treebias.evaluation.intervals import estimate_difference, holm
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.tasks import TaskData

if TYPE_CHECKING:
    import pandas as pd

_SCORE_COLUMNS = [
    "model", "task", "phenomenon", "items", "score", "low", "high",
    "measure", "chance", "protocol", "start_token",
]  # fmt: skip
_TEST_COLUMNS = ["task", "model", "against", "difference", "low", "high", "p", "p_holm"]
_ABOUT_INTERVALS = (
    "In brackets are 95% intervals. They show how much a score would vary if the items were drawn "
    "again\nwithin each paradigm or group. They do not cover other paradigms, or training with "
    "another seed."
)
_NO_INTERVAL = "A correlation, reading, (Super)GLUE and a single item have no interval and no test."
_ABOUT_TESTS = (
    "Each test compares two models item by item. The intervals and p are not corrected for "
    "multiple\ncomparisons. p_holm is corrected by Holm's method, for all the tests on its task."
)


@dataclass(frozen=True, repr=False)
class Evaluations:
    """This holds what `evaluate` gives for each model. All were scored on the same items."""

    scores: dict[str, dict[str, TaskScore]]  # by model and task
    protocol: str
    _tasks: Mapping[str, TaskData]

    def __repr__(self) -> str:
        if not self._tasks_run:
            return self.remarks()
        headings, *rows = self._rows_for_reading(decimals=2)
        lines = [["task", *headings[2:]]]
        for task, phenomenon, *cells in rows:
            lines.append([task or f"  {phenomenon}", *cells])
        return f"{aligned(lines)}\n\n{self.remarks()}"

    def table(self) -> "pd.DataFrame":
        """Give a row for each model and task, and below it one for each phenomenon."""
        import pandas as pd

        rows = []
        for model, scores in self.scores.items():
            for task in self._tasks_run:
                result = scores[task]
                about = {"model": model, "task": task, "protocol": self.protocol}
                about |= {"measure": result.measure, "start_token": result.start_token or ""}
                rows += [about | row for row in _score_rows(result)]
        return pd.DataFrame(rows, columns=_SCORE_COLUMNS).astype({"items": "Int64"})

    def for_reading(self) -> "pd.DataFrame":
        """Give the scores rounded, with a column for each model and each interval in its cell."""
        import pandas as pd

        headings, *rows = self._rows_for_reading(decimals=1)
        return pd.DataFrame(rows, columns=headings)

    def differences(self) -> "pd.DataFrame":
        """Test every two models on each task. A difference is `model` minus `against`."""
        import pandas as pd

        return pd.DataFrame(self._tests(), columns=_TEST_COLUMNS)

    def by_item(self) -> "pd.DataFrame":
        """Give each model's log-probabilities for each item of the tasks that rank texts."""
        import pandas as pd

        rows = []
        for model, scores in self.scores.items():
            for task, result in scores.items():
                for item_row in result.by_item:
                    row = {"model": model, "task": task}
                    add_users_columns(row, item_row)
                    rows.append(row)
        return pd.DataFrame(rows)

    def remarks(self) -> str:
        """Say all that belongs beside the scores: how they were made, and the paired tests."""
        paragraphs = []
        if self._tasks_run:
            paragraphs += [self._about_scores(), self._baselines()]
        if tests := self._tests():
            paragraphs.append(f"{_tests_for_reading(tests)}\n{_ABOUT_TESTS}")
        if notes := self._notes():
            paragraphs.append(notes)
        return "\n\n".join(paragraphs)

    @property
    def _tasks_run(self) -> list[str]:
        first = next(iter(self.scores.values()))
        return [task for task, result in first.items() if result.items]

    def _results_on(self, task: str) -> list[TaskScore]:
        return [scores[task] for scores in self.scores.values()]

    def _rows_for_reading(self, decimals: int) -> list[list[str]]:
        """Give the headings and the rows. Only the first row of a task has its name."""
        lines = [["task", "phenomenon", "items", *self.scores]]
        for task in self._tasks_run:
            by_phenomenon: dict[str, dict[str, dict[str, Any]]] = {}
            for model, scores in self.scores.items():
                for row in _score_rows(scores[task]):
                    by_phenomenon.setdefault(row["phenomenon"], {})[model] = row
            for phenomenon, by_model in by_phenomenon.items():
                names = ["", phenomenon] if phenomenon else [task, "all"]
                items = next(iter(by_model.values())).get("items")
                cells = [_score_text(by_model.get(model, {}), decimals) for model in self.scores]
                lines.append([*names, f"{items:,}" if items else "", *cells])
        return lines

    def _tests(self) -> list[dict[str, Any]]:
        rows = []
        for task, data in self._tasks.items():
            credits = {
                model: [100 * row["right"] for row in scores[task].by_item]
                for model, scores in self.scores.items()
                if task in scores and scores[task].interval
            }
            tests: list[dict[str, Any]] = []
            for against, model in combinations(credits, 2):
                estimate = estimate_difference(task, data.items, credits[model], credits[against])
                names = {"task": task, "model": model, "against": against}
                numbers = {"difference": estimate.value, **_ends(estimate.interval)}
                tests.append(names | numbers | {"p": estimate.p})
            for test, corrected in zip(tests, holm([test["p"] for test in tests]), strict=True):
                rows.append(test | {"p_holm": corrected})
        return rows

    def _about_scores(self) -> str:
        lines = [f"The protocol is {self.protocol}."]
        for task, data in self._tasks.items():
            if len(data.items) < data.total:
                lines.append(
                    f"The sample of {task} has {len(data.items):,} of {data.total:,} items."
                )
        have_intervals = [bool(self._results_on(task)[0].interval) for task in self._tasks_run]
        if any(have_intervals):
            lines.append(_ABOUT_INTERVALS)
        if not all(have_intervals):
            lines.append(_NO_INTERVAL)
        return "\n".join(lines)

    def _baselines(self) -> str:
        lines = [["task", "model", "start token", "measure", "chance", "shortest", "ties"]]
        for task in self._tasks_run:
            for model, result in zip(self.scores, self._results_on(task), strict=True):
                about = [task, model, result.start_token or "none", result.measure]
                baselines = [_rounded(result.chance), _rounded(result.shortest)]
                lines.append([*about, *baselines, str(result.ties)])
        return aligned(lines)

    def _notes(self) -> str:
        """Give each note once, after its tasks. Models are named where their notes differ."""
        tasks_by_note: dict[str, list[str]] = {}
        for task in next(iter(self.scores.values())):
            notes = [result.note for result in self._results_on(task)]
            if task not in self._tasks_run:
                tasks_by_note.setdefault(f"not run. {notes[0]}", []).append(task)
            elif len(set(notes)) == 1:
                tasks_by_note.setdefault(notes[0], []).append(task)
            else:
                for model, note in zip(self.scores, notes, strict=True):
                    tasks_by_note.setdefault(note, []).append(f"{task} ({model})")
        return "\n".join(
            f"{', '.join(tasks)}: {note}" for note, tasks in tasks_by_note.items() if note
        )


def _score_rows(result: TaskScore) -> Iterator[dict[str, Any]]:
    """Yield a row for a whole task, whose phenomenon is empty, and one for each of its parts."""
    whole = {"phenomenon": "", "items": result.items, "score": result.score}
    yield whole | _ends(result.interval) | {"chance": result.chance}
    if len(result.phenomena) > 1:
        for name, part in result.phenomena.items():
            row = {"phenomenon": name, "items": part.items, "score": part.score}
            yield row | _ends(part.interval)
    elif not result.phenomena and len(result.groups) > 1:  # those of reading and of (Super)GLUE
        for name, score in result.groups.items():
            yield {"phenomenon": name, "score": score}


def _ends(interval: tuple[float, float] | None) -> dict[str, float]:
    return {"low": interval[0], "high": interval[1]} if interval else {}


def _score_text(row: Mapping[str, Any], decimals: int) -> str:
    if "low" not in row:
        return _rounded(row.get("score"))
    score, low, high = (f"{row[name]:z.{decimals}f}" for name in ("score", "low", "high"))
    return f"{score} ({low} to {high})"


def _rounded(score: float | None) -> str:
    return "" if score is None else f"{score:z.2f}"


def _tests_for_reading(tests: list[dict[str, Any]]) -> str:
    from treebias.show.tables import interval_text

    lines = [["task", "model", "against", "difference", "p", "p_holm"]]
    for test in tests:
        difference = interval_text(test["difference"], test["low"], test["high"])
        p_values = ["<0.001" if p < 0.001 else f"{p:.3f}" for p in (test["p"], test["p_holm"])]
        lines.append([test["task"], test["model"], test["against"], difference, *p_values])
    return aligned(lines)
