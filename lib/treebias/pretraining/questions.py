"""The questions that Ju et al. leave open: for each, the models to train and the claims to judge.

A question's claims are fixed before its models are trained, and every one of them is reported.
`fortieth` and `size` are follow-ups, which seed 0 of `tenth` and `weights` suggested.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from treebias.errors import InputError
from treebias.pretraining import control_shapes as shapes
from treebias.pretraining.comparison import beats, caveat, compare
from treebias.pretraining.encodings import Encoding, constituency_shape
from treebias.pretraining.grid import ARMS, Grid, Run
from treebias.study.claims import Claim, above_zero
from treebias.study.scales import Scale, get_scale
from treebias.study.study import Experiment, Study
from treebias.values import joined

NONE, CONSTITUENCY, ARC = Run("none"), Run("constituency"), Run("arc")
EMBEDDINGS_ALONE = Run("constituency", "embeddings alone", {"transfer": "embeddings"})
FRESH_EMBEDDINGS = Run("constituency", "fresh embeddings", {"transfer": "all-but-embeddings"})

_STRUCTURED = [Run(arm) for arm in ("nested", "constituency", "arc", "depth")]
_DIALS = {f"crossed {dial:g}": dial for dial in (0.03, 0.3, 1.0)}


class ControlGrid(Grid):
    """Ju et al.'s grid with an arm for each language of the controls, and the questions on it."""

    def __init__(self, scale: Scale | str) -> None:
        languages = [
            Encoding("matched", "constituency", shapes.matched_shape),
            Encoding("bigram", "constituency", shapes.Bigrams(lambda: self.shapes("constituency"))),
            Encoding("shuffle-dyck", "generator", shapes.shuffled_shape),
            Encoding("repetition", "generator", shapes.repetition_shape),
            Encoding("heads", "dependency", shapes.head_shape, ids="distinct"),
            Encoding("apart", "constituency", constituency_shape, ids="apart"),
            Encoding("mirrored", "constituency", shapes.mirrored_shape),
            *(
                Encoding(name, "dependency", partial(shapes.crossed_shape, dial=dial))
                for name, dial in _DIALS.items()
            ),
        ]
        super().__init__(get_scale(scale) if isinstance(scale, str) else scale, [*ARMS, *languages])
        self.ours += languages

    def questions(self, names: Iterable[str] | None = None) -> dict[str, Experiment]:
        """All of `QUESTIONS`, or those named."""
        return {name: QUESTIONS[name](self) for name in names or QUESTIONS}

    def ask(
        self, claims: Mapping[str, Sequence[Run]], shown: Iterable[Run] = (), section: str = "5"
    ) -> Experiment:
        """A question, whose claims' intervals are widened together.

        Each claim's text goes with two runs, of which the first should end with the lower test
        perplexity; or with two such pairs, of which the first should differ by the larger share.
        The runs that are `shown` come first in its tables, and need be in no claim.
        """
        for text, runs in claims.items():
            if len(runs) not in (2, 4) or not all(isinstance(run, Run) for run in runs):
                raise InputError(f"the claim {text!r} needs a pair such as Run('arc'), Run('none')")

        def claim(study: Study, text: str, run: Run, baseline: Run, *rival: Run) -> Claim:
            note = caveat(self, [run.arm, baseline.arm])
            gain = beats(study, run, baseline, text, family="all", section=section, note=note)
            if not rival:
                return gain
            less = beats(study, rival[0], rival[1])
            return replace(
                gain, contrast=gain.contrast - less.contrast, rows=[*gain.rows, *less.rows]
            )

        return compare(
            self,
            [*shown, *(run for runs in claims.values() for run in runs)],
            lambda study: [claim(study, text, *runs) for text, runs in claims.items()],
            self.scale.stored_control_seeds,
        )


def _steps(grid: ControlGrid) -> Experiment:
    *_, longer = _unpretrained(grid.scale).values()
    claims = {f"{run} beats as many steps spent on text": (run, longer) for run in _STRUCTURED}
    return grid.ask(claims, [NONE, longer])


def _tokens(grid: ControlGrid) -> Experiment:
    """How much more text a model without pretraining needs to do as well, seed by seed."""
    plain = _unpretrained(grid.scale)

    def saves(study: Study, run: Run) -> Claim:
        runs = [run, *plain.values()]
        rows = [study.table("perplexity", condition=str(own), split="test") for own in runs]
        by_seed = np.transpose([own.perplexity for own in rows])
        needed = np.array([steps_to_reach(end, curve, [*plain]) for end, *curve in by_seed])
        return Claim(
            f"{run} saves text",
            100 * (needed / grid.scale.text_steps - 1),
            above_zero,
            "further text needed without it, %",
            rows,
            family="all",
            section="5",
            note=caveat(grid, [run.arm]),
        )

    models = grid.ask({}, [*plain.values(), *map(Run, ARMS[1:])])
    return replace(models, claims=lambda study: [saves(study, run) for run in _STRUCTURED])


def _muon(grid: ControlGrid) -> Experiment:
    muon = {"structure_optimizer": "muon", "text_optimizer": "muon"}
    none, *arms = (Run(arm, "Muon", muon) for arm in ARMS)
    adamw = _pinned(CONSTITUENCY, grid.scale, "AdamW", **dict.fromkeys(muon, "adamw"))
    claims = {f"{run.arm} beats none under Muon": (run, none) for run in arms}
    claims["Muon alone beats constituency under AdamW"] = (none, adamw)
    return grid.ask(claims, [NONE, adamw, none])


def _naturalness(grid: ControlGrid) -> Experiment:
    imitations = [Run(arm) for arm in ("matched", "bigram", "shuffle-dyck", "repetition")]
    claims = {f"constituency beats {run}": (CONSTITUENCY, run) for run in imitations}
    claims |= {f"{run} beats none": (run, NONE) for run in imitations}
    return grid.ask(claims, [NONE])


def _crossings(grid: ControlGrid) -> Experiment:
    claims = {f"crossings help: {arm} beats arc": (Run(arm), ARC) for arm in _DIALS}
    return grid.ask(claims, [NONE, ARC])


def _encodings(grid: ControlGrid) -> Experiment:
    heads, apart = Run("heads"), Run("apart")
    claims = {
        "the whole tree helps: heads beats arc": (heads, ARC),
        "closing ids of their own help: apart beats constituency": (apart, CONSTITUENCY),
        "heads beats none": (heads, NONE),
        "apart beats none": (apart, NONE),
    }
    return grid.ask(claims, [NONE, ARC, heads, CONSTITUENCY])


def _weights(grid: ControlGrid) -> Experiment:
    parts = ("attention", "mlp", "positions", "embeddings")
    alone = [Run("constituency", f"{part} alone", {"transfer": part}) for part in parts]
    claims = {f"keeping {run.note} beats none": (run, NONE) for run in alone}
    claims["sampled embeddings beat fresh ones"] = (CONSTITUENCY, FRESH_EMBEDDINGS)
    return grid.ask(claims, [NONE, *alone, FRESH_EMBEDDINGS])


def _size(grid: ControlGrid) -> Experiment:
    large = Run("none", "large embeddings", {"initialisation": "large-embeddings"})
    none, sampled, real = (
        _pinned(run, grid.scale, "GPT-2's initialisation", initialisation="gpt2")
        for run in (NONE, EMBEDDINGS_ALONE, CONSTITUENCY)
    )
    claims = {
        "large random embeddings beat none": (large, none),
        "constituency beats large random embeddings": (real, large),
        "its embeddings alone beat large random ones": (sampled, large),
    }
    return grid.ask(claims, [none, large, sampled])


def _length(grid: ControlGrid) -> Experiment:
    short, long = (
        Run("constituency", f"{steps:,} steps", {"structure_steps": steps})
        for steps in (max(1, grid.scale.structure_steps // 4), 4 * grid.scale.structure_steps)
    )
    claims = {
        "a quarter of the pretraining beats none": (short, NONE),
        "the usual pretraining beats a quarter of it": (CONSTITUENCY, short),
        "four times the pretraining beats the usual": (long, CONSTITUENCY),
    }
    return grid.ask(claims, [NONE])


def _less_text(part: str, divisor: int, grid: ControlGrid) -> Experiment:
    less = {"text_share": grid.scale.text_share / divisor}
    none, real = (Run(arm, f"a {part} of the text", less) for arm in ("none", "constituency"))
    claims = {
        f"constituency beats none on a {part} of the text": (real, none),
        f"it gains more on a {part} than on all": (real, none, CONSTITUENCY, NONE),
    }
    return grid.ask(claims, [NONE, CONSTITUENCY, none])


QUESTIONS: dict[str, Callable[[ControlGrid], Experiment]] = {
    "steps": _steps,
    "tokens": _tokens,
    "muon": _muon,
    "naturalness": _naturalness,
    "crossings": _crossings,
    "encodings": _encodings,
    "weights": _weights,
    "size": _size,
    "length": _length,
    "tenth": partial(_less_text, "tenth", 10),
    "fortieth": partial(_less_text, "fortieth", 40),
}


def steps_to_reach(target: float, perplexities: Sequence[float], steps: Sequence[int]) -> float:
    """Where the line through whole runs, straight on log scales, first gets down to `target`.

    NaN if that is before the shortest run or after the longest.
    """
    for i in range(len(steps) - 1):
        high, low = perplexities[i : i + 2]
        if high >= target >= low and high > low:
            share = math.log(high / target) / math.log(high / low)
            return float(steps[i] * (steps[i + 1] / steps[i]) ** share)
    return math.nan


def _pinned(run: Run, scale: Scale, note: str, **settings: str) -> Run:
    """With the settings that a claim takes for granted, even if the scale has others."""
    if all(getattr(scale, name) == value for name, value in settings.items()):
        return run
    return Run(run.arm, joined(run.note, note), {**run.changes, **settings})


def _unpretrained(scale: Scale) -> dict[int, Run]:
    """By their steps, fewest first. The last has those of pretraining and finetuning together."""
    if not (usual := scale.text_steps):
        raise InputError("the questions steps and tokens count steps: set text_steps")
    total = usual + scale.structure_steps
    lengths = {n for n in (usual // 2, usual, 3 * usual // 2) if 0 < n < total} | {total}
    return {
        n: NONE if n == usual else Run("none", f"{n:,} steps", {"text_steps": n})
        for n in sorted(lengths)
    }
