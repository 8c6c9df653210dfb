"""Where a task's items come from: a folder that the user names, or else the catalogue."""

from pathlib import Path

from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.locate import corpus_files
from treebias.corpora.releases import RELEASES
from treebias.errors import InputError
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.layout import GLUE, how_to_get, task_files
from treebias.evaluation.tasks import TaskData, read_task


def load_task(
    task: str, folder: Path | None, sample: int | None, fetches: bool = True
) -> TaskData | str:
    """Its items, or else why there are none and how to get them. Only BLiMP is ever fetched."""
    name = GLUE if task in GLUE_TASKS else task
    folder = folder or RELEASES["babylm-eval"].here()
    files = task_files(folder, name) if folder else []
    if task == "blimp" and not files and fetches:
        try:
            files = corpus_files(CATALOGUE[task])
        except InputError as error:
            return str(error)
    if not files:
        return how_to_get(name)
    data = read_task(task, files, sample)
    splits = {"train": data.train, "valid": data.items} if task in GLUE_TASKS else {}
    if missing := [f"{task}.{split}.jsonl" for split, rows in splits.items() if not rows]:
        return f"{task} was not run, for want of {' and '.join(missing)}."
    return data
