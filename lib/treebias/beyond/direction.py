"""Both papers at once: pretrain on shapes or on their mirror images, then learn L and L′."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from treebias.branching.gold import DIRECTIONS
from treebias.branching.grid import ModelGrid
from treebias.core.scoring import Scoring
from treebias.data.corpora.locate import TreebankSource
from treebias.engine.jobs.deferred import deferred_inputs
from treebias.engine.jobs.job import Job
from treebias.engine.study.claims import Claim, above_zero
from treebias.engine.study.gates import gate
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.gates import learned_structure, learned_text
from treebias.pretraining.questions import ControlGrid

_ARMS = (NO_PRETRAINING, "constituency", "mirrored")
_LANGUAGES = dict(zip(DIRECTIONS, ("English", "reversed English"), strict=True))
_SPLIT = "whole validation"
_METHOD = "hidden-dist"  # Li et al. find this one unbiased, so a gap comes from the model


def direction_experiment(
    grid: ControlGrid, treebank: TreebankSource, protocol: str = "evalb", level: str = "corpus"
) -> Experiment:
    """Train Ju et al.'s model on Li et al.'s corpus in both directions, and extract its trees.

    A pair of twins has its arm as its condition, and each twin one such as `mirrored on English`.
    """
    models = ModelGrid(grid.scale, treebank)
    corpus = models.corpus_job("gpt2")
    grid = grid.varied(text_rate_trials=1)
    grid.text_job = corpus

    def jobs(seed: int) -> Jobs:
        by_condition: dict[str, list[Job]] = {}
        ngrams = grid.yardstick_job(seed).changed(corpus.labels["changes"])
        for arm in _ARMS:
            finetuning = grid.finetuning_job(arm, seed).changed(corpus.labels["changes"])
            shapes = [] if arm == NO_PRETRAINING else [grid.shapes_job(arm)]
            twins = {direction: _reading(finetuning, direction) for direction in DIRECTIONS}
            for direction, language in _LANGUAGES.items():
                baselines = _reading(ngrams, direction)
                by_condition[f"{arm} on {language}"] = [*shapes, baselines, twins[direction]]
            labels = finetuning.labels | {"condition": f"gpt2 after {arm}"}
            extraction = replace(models.extraction_job("gpt2", seed), parents=twins, labels=labels)
            by_condition[arm] = [*shapes, extraction]
        return by_condition

    return Experiment(
        models.scale,
        jobs,
        models.scale.stored_control_seeds,
        partial(_claims, Scoring(protocol, level)),
        changes=models.unusual_options(),
        needs=deferred_inputs(corpus),
    )


def _reading(job: Job, direction: str) -> Job:
    """Make a job read the words of the corpus in this direction."""
    settings = {**job.settings, "direction": direction}
    return replace(job, settings=settings).changed(f"{direction} words")


def _claims(scoring: Scoring, study: Study) -> list[Claim]:
    """List the claims. Those on the gap are corrected together, as are those on perplexity."""

    def gate_of(arms: tuple[str, ...]) -> str:
        baselines = [f"{NO_PRETRAINING} on {language}" for language in _LANGUAGES.values()]
        requirements = [learned_text(study, baseline, _SPLIT) for baseline in baselines]
        return gate(*requirements, learned_structure(study, arms))

    def wider(text: str, *arms: str) -> Claim:
        how = {"method": _METHOD, **asdict(scoring)}
        first, second = (study.table("extraction", condition=arm, **how) for arm in arms)
        return Claim(
            text,
            first.gap - second.gap,
            above_zero,
            measure="difference in the gap, F1 points",
            rows=[first, second],
            family="gap",
            section="beyond",
            gate=gate_of(arms),
        )

    def better(text: str, language: str, *arms: str) -> Claim:
        conditions = [f"{arm} on {language}" for arm in arms]
        first, second = (study.table("perplexity", condition=c, split=_SPLIT) for c in conditions)
        return Claim(
            f"{text} on {language}",
            np.log(first.perplexity / second.perplexity),
            measure="change in validation perplexity, %",
            rows=[first, second],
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
