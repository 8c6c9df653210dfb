"""Both papers at once: pretrain on shapes or on their mirror images, then learn L and L′."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from treebias.branching.gold import DIRECTIONS
from treebias.branching.grid import ModelGrid
from treebias.core.scoring import Scoring
from treebias.data.corpora.locate import TreebankSource
from treebias.engine.jobs.job import Job
from treebias.engine.study.claims import Claim, above_zero
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.pretraining.gates import gate, unlearned_text
from treebias.pretraining.questions import ControlGrid

_ARMS = ("none", "constituency", "mirrored")
_LANGUAGES = dict(zip(DIRECTIONS, ("English", "reversed English"), strict=True))
_SPLIT = "whole validation"
_METHOD = "hidden-dist"  # the pipeline that Li et al. find fair, so that a gap is the model's own


def direction_experiment(
    grid: ControlGrid, treebank: TreebankSource, protocol: str = "evalb", level: str = "corpus"
) -> Experiment:
    """Ju et al.'s model and training, with Li et al.'s corpus and extraction.

    A pair of twins has its arm as its condition, and each twin one such as `mirrored on English`.
    """
    models, grid = ModelGrid(grid.scale, treebank), grid.varied(text_rate_trials=1)
    grid.text_job = corpus = models.corpus_job("gpt2")

    def jobs(seed: int) -> Jobs:
        named: dict[str, list[Job]] = {}
        fit = grid.yardstick_job(seed).changed(corpus.labels["changes"])
        for arm in _ARMS:
            plain, twins = grid.finetuning_job(arm, seed).changed(corpus.labels["changes"]), {}
            for direction, language in _LANGUAGES.items():
                named[f"{arm} on {language}"] = own = [
                    replace(job, settings={**job.settings, "direction": direction}).changed(
                        f"{direction} words"
                    )
                    for job in (fit, plain)
                ]
                twins[direction] = own[-1]
            labels = plain.labels | {"condition": f"gpt2 after {arm}"}
            named[arm] = [
                replace(models.extraction_job("gpt2", seed), parents=twins, labels=labels)
            ]
        return named

    claims = partial(_claims, Scoring(protocol, level))
    scale = models.scale
    return Experiment(scale, jobs, scale.stored_control_seeds, claims, changes=models.own_changes())


def _claims(scoring: Scoring, study: Study) -> list[Claim]:
    """Those on the gap allow for each other, and so do those on perplexity."""

    def gate_of(arms: tuple[str, ...]) -> str:
        baselines = [f"none on {language}" for language in _LANGUAGES.values()]
        return gate(study, arms, *(unlearned_text(study, own, _SPLIT) for own in baselines))

    def wider(text: str, *arms: str) -> Claim:
        how = {"method": _METHOD, **asdict(scoring)}
        first, second = rows = [study.table("extraction", condition=arm, **how) for arm in arms]
        measure = "difference in the gap, F1 points"
        about: dict[str, Any] = {"family": "gap", "section": "beyond", "gate": gate_of(arms)}
        return Claim(text, first.gap - second.gap, above_zero, measure, rows, **about)

    def better(text: str, language: str, *arms: str) -> Claim:
        tested = partial(study.table, "perplexity", split=_SPLIT)
        first, second = rows = [tested(condition=f"{arm} on {language}") for arm in arms]
        return Claim(
            f"{text} on {language}",
            np.log(first.perplexity / second.perplexity),
            measure="change in validation perplexity, %",
            rows=rows,
            is_log_ratio=True,
            family="perplexity",
            section="beyond",
            gate=gate_of(arms),
        )

    return [
        wider("real shapes give a larger gap than their mirror images", "constituency", "mirrored"),
        wider("real shapes give a larger gap than none", "constituency", "none"),
        wider("mirror images give a smaller gap than none", "none", "mirrored"),
        better("real shapes beat their mirror images", "English", "constituency", "mirrored"),
        better("mirror images beat real shapes", "reversed English", "mirrored", "constituency"),
    ]
