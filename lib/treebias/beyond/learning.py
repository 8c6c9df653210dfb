"""A scale at which the brackets are learned: the search for it, and what learning them is worth."""

from collections.abc import Mapping
from dataclasses import replace

from treebias.pretraining.grid import ARMS, SEARCH_SEED, Run
from treebias.pretraining.questions import (
    ARC,
    CONSTITUENCY,
    EMBEDDINGS_ALONE,
    FRESH_EMBEDDINGS,
    NONE,
    ControlGrid,
)
from treebias.study.claims import Claim, above_zero
from treebias.study.scales import Scale
from treebias.study.study import Experiment, Jobs, Study

LEARNED_PERCENT = 80  # of closing tokens beyond distance 1

_SEARCHED = (CONSTITUENCY, ARC)
_NO_CURRICULUM = Run("constituency", "no curriculum", {"structure_curriculum": 0.0})
_USUAL_START = {"initialisation": "gpt2"}


def learning_experiments(grid: ControlGrid) -> dict[str, Experiment]:
    """The `search` for a scale, the questions on it, and each model at a `further rate`."""
    arms = [Run(arm) for arm in ARMS]
    usual = Run("none", "GPT-2's initialisation", _USUAL_START)
    muon = [
        Run(own.arm, "finetuned with Muon", {"text_optimizer": "muon"})
        for own in (NONE, CONSTITUENCY)
    ]
    variants = [usual, _NO_CURRICULUM, EMBEDDINGS_ALONE, FRESH_EMBEDDINGS, *muon]

    gain = {f"{run} beats none": (run, NONE) for run in arms[1:]}
    pairs = [("arc", "constituency"), ("depth", "constituency"), ("constituency", "nested")]
    order = {f"{first} beats {second}": (Run(first), Run(second)) for first, second in pairs}
    rivals = {
        "constituency beats itself without a curriculum": (CONSTITUENCY, _NO_CURRICULUM),
        "constituency beats its embeddings alone": (CONSTITUENCY, EMBEDDINGS_ALONE),
        "with fresh embeddings, it beats none": (FRESH_EMBEDDINGS, NONE),
        "it beats none with GPT-2's initialisation": (CONSTITUENCY, usual),
        "it beats none when both are finetuned with Muon": (muon[1], muon[0]),
    }

    def search(_: int) -> Jobs:
        """Pretraining alone."""
        runs = _searched(grid.scale)
        return {str(run): grid.of(run).pretraining_job(run.arm, SEARCH_SEED) for run in runs}

    def further_rate(_: int) -> Jobs:
        """Twice the highest that a model may choose."""
        rate = 2 * grid.text_rates[-1]
        return {str(run): grid.of(run).trial_job(run.arm, rate) for run in [*arms, *variants]}

    return {
        "search": Experiment(grid.scale, search),
        "learned": replace(grid.ask({}, arms), claims=_learned),
        "gain": grid.ask(gain, arms, "beyond"),
        "order": grid.ask(order, arms, "beyond"),
        "rivals": grid.ask(rivals, [NONE, CONSTITUENCY, *variants], "beyond"),
        "further rate": Experiment(grid.scale, further_rate),
    }


def _searched(scale: Scale) -> list[Run]:
    """From a third of the scale's steps to four thirds; then with one other thing changed."""
    lengths = sorted({max(1, scale.structure_steps * thirds // 3) for thirds in (1, 2, 3, 4)})
    longer = {"context": 2 * scale.context, "structure_batch": max(1, scale.structure_batch // 2)}
    adamw: dict[str, object] = {"structure_optimizer": "adamw"}
    changed: dict[str, Mapping[str, object]] = {
        "GPT-2's initialisation": _USUAL_START,
        "AdamW": adamw,
        "AdamW, a third of the rate": adamw | {"structure_rate": scale.structure_rate / 3},
        "half the layers": {"layers": max(1, scale.layers // 2)},
        "twice the context": longer,
    }
    ladder = [
        Run(run.arm, f"{steps:,} steps", {"structure_steps": steps})
        for run in _SEARCHED
        for steps in lengths
    ]
    return [*ladder, _NO_CURRICULUM, *(Run("constituency", *own) for own in changed.items())]


def _learned(study: Study) -> list[Claim]:
    """That each searched arm is above the bar, whatever the seed."""

    def above_bar(arm: str) -> Claim:
        rows = study.table("closing", condition=arm)
        far = rows[rows.distance > 1].groupby("seed")[["correct", "tokens"]].sum()
        return Claim(
            f"{arm} closes over {LEARNED_PERCENT}% of far pairs",
            (100 * far.correct / far.tokens).reindex(study.seeds) - LEARNED_PERCENT,
            above_zero,
            f"far pairs closed, points above {LEARNED_PERCENT}",
            [rows],
            family="all",
            section="beyond",
            note="The scale was chosen on seeds 0 to 2, by this score on these same shapes.",
        )

    return [above_bar(run.arm) for run in _SEARCHED]
