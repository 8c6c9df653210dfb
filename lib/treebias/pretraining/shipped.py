"""The two pretrained models that come with the project. `make models` trains them again."""

import shutil
from pathlib import Path

from treebias.core.errors import unknown_name
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.paths import project_dir
from treebias.engine.jobs.scheduler import output_of
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.pretraining.search import SEED

SHIPPED = ("nested", "copying")  # their languages are generated, so they have read no corpus


def shipped_model(arm: str) -> Path:
    """Give the folder of a shipped model, for `AutoModelForCausalLM` and `AutoTokenizer`."""
    if arm not in SHIPPED:
        raise unknown_name("shipped model", arm, SHIPPED)
    return project_dir() / "data" / "models" / arm


def job_behind(arm: str) -> Job:
    """Give the job that trains a shipped model: the pretraining of `workstation`'s search."""
    return Grid(get_scale("workstation"), [arm]).pretraining_job(arm, SEED)


def main() -> None:
    """Train the shipped models, and copy them into the project."""
    for arm in SHIPPED:
        shutil.copytree(output_of(job_behind(arm)), shipped_model(arm), dirs_exist_ok=True)
        print(shipped_model(arm))


if __name__ == "__main__":
    main()
