"""`treebias run --dry-run`: the jobs, the data that are missing, and what it all will cost."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from treebias.cost.estimate import Cost
from treebias.cost.outline import Outline
from treebias.cost.telling import in_words
from treebias.data.corpora.deferred import not_downloaded
from treebias.data.corpora.fetch import SOURCE_SETTING, chosen_source
from treebias.data.corpora.splits import SPLITS
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.messages import aligned
from treebias.engine.values import joined
from treebias.parameters import check_parameters
from treebias.run.notebooks import Notebook
from treebias.run.plan import Plan

_TREEBANKS = ("treebank", "other_treebanks")
_TREE = "(S (NP (DT The) (NN {word})) (VP (VBZ hunts) (NP (JJ small) (NNS mice))))\n"


def dry_run(plan: Plan) -> str:
    """Describe the jobs that a run would do, the data that it would get first, and its cost."""
    with tempfile.TemporaryDirectory(prefix="treebias-") as folder:
        treebanks = _Treebanks(Path(folder))
        studies = [
            study
            for notebook, parameters in plan.asked.items()
            for study in notebook.studies(treebanks.replaced(notebook, parameters))
        ]
        outline = Outline(studies)
    jobs, waiting, missing = outline.jobs, outline.waiting, outline.missing | treebanks.missing
    states = dict.fromkeys(outline.done, "done")
    for space in waiting:
        states[space.job.key] = "begun" if space.progress() else "to run"

    steps = sum(space.job.steps for space in waiting)
    tokens = sum(space.job.tokens for space in waiting)
    paragraphs = [
        f"Scale {plan.scale.title}. Jobs: {len(jobs)}, {len(jobs) - len(waiting)} done, "
        f"{len(waiting)} to run, with {steps:,} steps of training on {tokens:,} tokens."
    ]
    if jobs:
        paragraphs.append(_table(jobs, states))
    paragraphs.append(_missing_data(missing))
    if treebanks.missing and not plan.recompute:
        paragraphs.append("The jobs whose treebank is not downloaded may turn out to be stored.")
    cost = Cost(waiting, missing)
    if cost.parts:  # it comes last, where a terminal leaves it in view
        paragraphs.append(in_words(cost))
    return "\n\n".join(paragraphs)


class _Treebanks:
    """This puts a few made-up trees in the place of each treebank that is not downloaded.

    Jobs that score trees are named after what their treebank holds, so they need one to be counted.
    """

    def __init__(self, folder: Path) -> None:
        self.missing: set[str] = set()
        self._folder = folder

    def replaced(self, notebook: Notebook, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Give a notebook's parameters, with only such treebanks as can be read now."""
        replaced = dict(parameters)
        if not notebook.has_lesson:  # its parameters mean whatever its author likes
            return replaced
        given = notebook.defaults | replaced
        values = check_parameters({name: given[name] for name in _TREEBANKS if name in given})
        if treebank := values.get("treebank"):
            replaced["treebank"] = self._readable(treebank)
        if others := values.get("other_treebanks"):
            replaced["other_treebanks"] = {name: self._readable(others[name]) for name in others}
        return replaced

    def _readable(self, source: Any) -> Any:
        if not not_downloaded([source]):
            return source
        self.missing.add(str(source))
        folder = self._folder / Path(str(source)).name
        folder.mkdir(exist_ok=True)
        for split in SPLITS:
            # The words differ, or the jobs of two treebanks would have one key and count once.
            tree = _TREE.format(word=f"{folder.name}-{split}")
            (folder / f"{split}.mrg").write_text(10 * tree, encoding="utf-8")
        return str(folder)


def _table(jobs: Sequence[Job], states: Mapping[str, str]) -> str:
    """Lay out the jobs in rows. Those that differ only in their task share a row."""
    groups: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for job in jobs:
        labels = {name: value for name, value in job.labels.items() if name != "task"}
        if "seed" in labels:
            labels["seed"] = f"seed {labels['seed']}"
        group = groups[job.kind, joined(*labels.values()), states.get(job.key, "stored")]
        group.update(count=1, steps=job.steps, tokens=job.tokens)
    rows = [("job", "count", "state", "steps", "tokens", "of")]  # the last may be very long
    for (kind, subject, state), sums in groups.items():
        count, steps, tokens = (f"{total:,}" if total else "" for total in sums.values())
        rows.append((kind, count, state, steps, tokens, subject))
    return aligned(rows)


def _missing_data(names: Collection[str]) -> str:
    if not names:
        return "Missing data: none."
    return (
        f"Missing data: {'; '.join(sorted(names))}.\n"
        f"The run parses and encodes what it lacks, and fetches what {SOURCE_SETTING}="
        f"{chosen_source()} allows.\n`treebias data NAME` fetches beforehand, or says where to "
        "put a copy."
    )
