"""The questions that Ju et al. leave open: for each, the models to train and the claims to judge.

A question's claims are fixed before its models are trained, and every one of them is reported.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from treebias.core.errors import InputError
from treebias.engine.study.claims import OPEN, Claim, Interval, Verdict, below_zero, screened
from treebias.engine.study.study import Experiment
from treebias.engine.values import joined
from treebias.presets.scales import TUNED_RECIPE, Scale, get_scale
from treebias.pretraining.arms import Run
from treebias.pretraining.comparison import beats, compare
from treebias.pretraining.grid import Grid

NONE, RANDOM, CONSTITUENCY, ARC = map(Run, ("none", "random", "constituency", "arc"))
DECISIVE = ("recipe", "steps", "shuffled", "crossings")  # those that are asked unless others are

Pairs = Sequence[tuple[Run, Run]]  # the first of each should end with the lower test perplexity

_STRUCTURED = [Run(arm) for arm in ("nested", "constituency", "arc", "depth")]
_RECIPES = ("the tuned recipe", "the paper's recipe")
_UNDER_BOTH = [(RANDOM, NONE), (CONSTITUENCY, NONE), (ARC, NONE)]
_UNDER_BOTH += [(CONSTITUENCY, RANDOM), (ARC, RANDOM), (ARC, CONSTITUENCY)]
_BOTH = (
    "The verdict joins those of the two recipes. The number is no effect of an arm's: it is how "
    "far the effect under the paper's recipe lies above that under the tuned one."
)


class ControlGrid(Grid):
    """Ju et al.'s grid with an arm for each language of the controls, and the questions on it."""

    def __init__(self, scale: Scale | str) -> None:
        super().__init__(get_scale(scale) if isinstance(scale, str) else scale)
        self.arms |= self.ours

    def questions(self, names: Iterable[str] | None = None) -> dict[str, Experiment]:
        """The `DECISIVE` ones, or those of `QUESTIONS` that are named."""
        return {name: self._question(name) for name in names or DECISIVE}

    def ask(
        self, claims: Mapping[str, Sequence[Run]], shown: Iterable[Run] = (), section: str = "5"
    ) -> Experiment:
        """A question, whose claims' intervals are widened together.

        Each claim's text goes with two runs, of which the first should end with the lower test
        perplexity. The runs that are `shown` come first in its tables, and need be in no claim.
        """
        for text, runs in claims.items():
            if len(runs) != 2 or not all(isinstance(run, Run) for run in runs):
                raise InputError(f"the claim {text!r} needs a pair such as Run('arc'), Run('none')")

        claim = partial(beats, grid=self, family="all", section=section)
        return compare(
            self,
            [*shown, *(run for runs in claims.values() for run in runs)],
            lambda study: [claim(study, one, other, text) for text, (one, other) in claims.items()],
            self.scale.stored_control_seeds,
        )

    def _question(self, name: str) -> Experiment:
        pairs = QUESTIONS[name](self.scale)
        shown = [NONE, *(run for pair in pairs for run in pair[::-1])]  # each after its baseline
        question = self.ask({f"{_named(a)} beats {_named(b)}": (a, b) for a, b in pairs}, shown)
        if name != "recipe":
            return question
        return replace(question, claims=lambda study: _under_both(question.claims(study)))


def _recipe(scale: Scale) -> Pairs:
    """The same comparisons under the tuned recipe, and then under the paper's."""
    recipes = dict(zip(_RECIPES, (TUNED_RECIPE, scale.paper_recipe()), strict=True))

    def under(run: Run, note: str) -> Run:
        marks = ("decoder", "structure_optimizer", "text_optimizer")
        is_usual = all(getattr(scale, name) == recipes[note][name] for name in marks)
        return run if is_usual else Run(run.arm, note, recipes[note])

    return [(under(a, note), under(b, note)) for note in recipes for a, b in _UNDER_BOTH]


def _under_both(claims: Sequence[Claim]) -> list[Claim]:
    """Each recipe's claims, and then a verdict on each comparison that rests on the two."""
    names = [f"{run} beats {baseline}" for run, baseline in _UNDER_BOTH]
    tuned, paper = (
        [
            replace(claim, text=f"{name} under {recipe}", family=recipe)
            for name, claim in zip(names, claims[start:], strict=False)
        ]
        for recipe, start in zip(_RECIPES, (0, len(names)), strict=True)
    )
    verdicts = [map(below_zero, screened([c.contrast for c in own])) for own in (tuned, paper)]

    def both(name: str, first: Claim, second: Claim, one: Verdict, other: Verdict) -> Claim:
        shut = [f"under {own.family}, {own.gate}" for own in (first, second) if own.gate != OPEN]
        return replace(
            first,
            text=f"{name} under both recipes",
            contrast=second.contrast - first.contrast,
            rule=partial(_agreed, one, other),
            measure="change under the paper's recipe, against that under the tuned one, %",
            rows=[*first.rows, *second.rows],
            family="both",
            note=_BOTH,
            gate="; ".join(shut) or OPEN,
            blind=first.blind or second.blind,
        )

    return [*tuned, *paper, *map(both, names, tuned, paper, *verdicts)]


def _agreed(first: Verdict, second: Verdict, difference: Interval) -> Verdict:
    """That one recipe shows an effect and the other does not is not yet a difference."""
    if first == second:
        return first
    return "undecided" if below_zero(difference) == "undecided" else "depends on the recipe"


def _named(run: Run) -> str:
    return f"{run.name} ({run.note})" if run.note else run.name


def _on_text(scale: Scale, more: int) -> Run:
    if not scale.text_steps:
        raise InputError("the questions steps and tokens count steps: set text_steps")
    steps = scale.text_steps + more
    return Run("none", f"{steps:,} steps", {"text_steps": steps})


def _beat(runs: Iterable[Run | str], baseline: Run) -> Pairs:
    return [(Run(run) if isinstance(run, str) else run, baseline) for run in runs]


def _between(better: Run, note: str = "", **changes: Any) -> Pairs:
    """That these changes cost a run something, and yet leave it ahead of no pretraining."""
    lesser = Run(better.arm, note, changes) if note else _with(better, **changes)
    return [(better, lesser), (lesser, NONE)]


def _with(run: Run, **changes: Any) -> Run:
    return Run(run.arm, joined(*(f"{name} {value}" for name, value in changes.items())), changes)


def _both(**changes: Any) -> Pairs:
    """That constituency still beats no pretraining, with these changes to both."""
    return [(_with(CONSTITUENCY, **changes), _with(NONE, **changes))]


_PARTS = ("attention", "mlp", "embeddings", "all-but-embeddings")
QUESTIONS: dict[str, Callable[[Scale], Pairs]] = {
    "recipe": _recipe,
    "steps": lambda s: _beat(_STRUCTURED, _on_text(s, s.structure_steps)),
    "shuffled": lambda s: [
        p for r in (CONSTITUENCY, ARC) for p in _between(r, "weights shuffled", transfer="shuffled")
    ],
    "crossings": lambda s: _beat(["crossed 0.3"], ARC),
    "tokens": lambda s: _beat(_STRUCTURED, _on_text(s, s.text_steps // 4 + 1)),
    "muon": lambda s: _both(structure_optimizer="muon", text_optimizer="muon"),
    "naturalness": lambda s: _beat(
        ["matched", "bigram", "shuffle-dyck", "repetition"], CONSTITUENCY
    ),
    "encodings": lambda s: [(Run("heads"), ARC), (Run("apart"), CONSTITUENCY)],
    "weights": lambda s: _beat([_with(CONSTITUENCY, transfer=part) for part in _PARTS], NONE),
    "size": lambda s: [
        (_with(NONE, initialisation="large-embeddings"), _with(NONE, initialisation="gpt2"))
    ],
    "length": lambda s: _between(CONSTITUENCY, structure_steps=max(1, s.structure_steps // 4)),
    "tenth": lambda s: _both(text_share=s.text_share / 10),
    "fortieth": lambda s: _both(text_share=s.text_share / 40),
}
