"""The jobs that each notebook will ask for, so that a run can list them, or start them together.

A job left out here is still run by its notebook. A test holds the two to each other.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from treebias.beyond import learning
from treebias.beyond.direction import DirectionGrid
from treebias.beyond.rates import rate_jobs
from treebias.branching.chance_jobs import chance_jobs
from treebias.branching.grid import Extraction
from treebias.branching.languages import load_languages
from treebias.branching.scoring import Scoring
from treebias.jobs.job import Job
from treebias.parameters import check_parameters
from treebias.pretraining.controls import control_grid, control_jobs
from treebias.pretraining.grid import ARMS
from treebias.pretraining.questions import questions_at
from treebias.pretraining.task_grid import Model, arm_model, named_model, task_jobs
from treebias.run.notebooks import Notebook
from treebias.run.supply import Supply
from treebias.show.manifest import file_prefix
from treebias.study.scales import shortened

Given = Mapping[str, Any]


def planned_jobs(parameters: Mapping[Notebook, Given], supply: Supply) -> list[Job]:
    jobs = []
    for notebook, own in parameters.items():
        given = check_parameters(notebook.defaults | dict(own))
        seeds = given.get("seeds") or [0]
        match file_prefix(notebook.name):
            case "pretraining_3.2":
                grid = supply.grid(shortened(given["scale"], given["steps"]))
                jobs.append(grid.finetuning_job(given["encoding"], given["seed"]))
            case "pretraining_3.3" if given["model"]:
                jobs += _tasks([named_model(given["model"], given["sample"])], given, supply)
            case "pretraining_4.1":
                jobs += _arms(ARMS, seeds, given, supply)
            case "pretraining_4.2":
                jobs += _arms(("none", "random", "nested", "constituency"), seeds, given, supply)
            case "pretraining_5":
                grid = control_grid(supply.grid(given["scale"]))
                questions = questions_at(grid.scale, given["questions"]).values()
                jobs += [job for seed in seeds for job in control_jobs(grid, questions, seed)]
            case "beyond_learning_the_brackets":
                grid = supply.grid(given["scale"])
                jobs += learning.search_jobs(grid).values()
                questions = learning.QUESTIONS.values()
                jobs += [job for own in rate_jobs(grid, questions).values() for job in own.values()]
                jobs += [job for seed in seeds for job in control_jobs(grid, questions, seed)]
            case "beyond_structure_and_direction":
                models = supply.model_grid(given["scale"], given["treebank"], Extraction())
                both = DirectionGrid(supply.grid(given["scale"]), models)
                jobs += [job for seed in seeds for job in both.jobs(seed)]
            case "beyond_bring_your_own":  # only the notebook knows its own encoding
                grid = supply.grid(given["scale"])
                jobs += [grid.finetuning_job(arm, s) for s in seeds for arm in ("none", "arc")]
            case "branching_3.1":
                models = supply.model_grid(given["scale"], given["treebank"], Extraction())
                jobs += [job for seed in seeds for job in models.training_jobs(seed)]
            case "branching_3.2" | "branching_3.3c":
                how = Extraction(given["pooling"], given["right_bias"], given["keep_punctuation"])
                models = supply.model_grid(given["scale"], given["treebank"], how)
                jobs += [job for seed in seeds for job in models.extraction_jobs(seed)]
                jobs += map(models.pretrained_job, given.get("models", []))
            case "branching_3.3a":
                jobs += _by_chance("parsers", given, supply)
            case "branching_3.3b":
                jobs += _by_chance("features", given, supply)
    return jobs


def _arms(arms: Sequence[str], seeds: list[int], given: Given, supply: Supply) -> list[Job]:
    grid = supply.grid(given["scale"])
    if grid.scale.name == "paper" and not given["task_data"]:
        supply.fetch_tasks()
    # A fault in the text or a task's files should show before days of parsing.
    _tasks([arm_model(grid, "none", 0)], given, supply)
    arms = supply.ready_arms(grid, arms)
    jobs = [grid.finetuning_job(arm, seed) for seed in seeds for arm in arms]
    return jobs + _tasks([arm_model(grid, arm, s) for s in seeds for arm in arms], given, supply)


def _tasks(models: list[Model], given: Given, supply: Supply) -> list[Job]:
    folder, glue = given["task_data"], given["glue"]
    return task_jobs(models, given["scale"], folder, glue, {}, supply.task).runnable


def _by_chance(factor: str, given: Given, supply: Supply) -> list[Job]:
    languages = load_languages(given["treebank"], given["other_treebanks"], supply.language)
    scoring = Scoring(given["protocol"], given["level"])
    options = (given["keep_punctuation"], given.get("right_bias", 0.0))
    return chance_jobs(factor, languages, given["scale"], scoring, *options)
