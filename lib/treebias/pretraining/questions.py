"""The questions that Ju et al. leave open: for each, the models to train and the claims to judge.

A question's claims are fixed before its models are trained, and every one of them is reported.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from treebias.core.errors import InputError
from treebias.engine.study.claims import OPEN, Claim, Interval, Verdict, below_zero, screened
from treebias.engine.study.gates import Requirement, gate
from treebias.engine.study.study import Experiment, Study
from treebias.engine.values import joined
from treebias.presets.scales import TUNED_RECIPE, Scale, get_scale
from treebias.pretraining.arms import Run
from treebias.pretraining.comparison import beats, compare
from treebias.pretraining.grid import Grid

NONE, RANDOM, CONSTITUENCY, ARC = map(Run, ("none", "random", "constituency", "arc"))
DECISIVE = ("recipe", "steps", "shuffled")  # those that are asked unless others are

Pairs = Sequence[tuple[Run, Run]]  # the first of each should end with the lower test perplexity

_TUNED, _PAPERS = "the tuned recipe", "the paper's recipe"
_UNDER_BOTH_RECIPES = [
    (RANDOM, NONE),
    (CONSTITUENCY, NONE),
    (ARC, NONE),
    (CONSTITUENCY, RANDOM),
    (ARC, RANDOM),
    (ARC, CONSTITUENCY),
]
_NOTE_ON_BOTH = (
    "This claim holds only if it holds under each recipe. Its number compares the two recipes. "
    "If that is below zero, the paper's recipe favours the claim more than ours does."
)


class ControlGrid(Grid):
    """This grid has an arm for each language of the controls, and can be asked questions."""

    def __init__(self, scale: Scale | str) -> None:
        super().__init__(get_scale(scale) if isinstance(scale, str) else scale)
        self.arms |= self.ours

    def questions(self, names: Iterable[str] | None = None) -> dict[str, Experiment]:
        """Give the experiments of the `QUESTIONS` that are named, or else of the `DECISIVE`."""
        return {name: self._question(name) for name in names or DECISIVE}

    def ask(
        self, claims: Mapping[str, Sequence[Run]], shown: Iterable[Run] = (), section: str = "5"
    ) -> Experiment:
        """Make an experiment of some claims, which are corrected for multiple comparisons.

        Each claim's text goes with two runs, of which the first should end with the lower test
        perplexity. The runs that are `shown` come first in its tables, and need be in no claim.
        """
        all_runs = list(shown)
        for text, runs in claims.items():
            if len(runs) != 2 or not all(isinstance(run, Run) for run in runs):
                raise InputError(
                    f"The claim {text!r} needs a pair such as (Run('arc'), Run('none')), "
                    "with the run that should win first."
                )
            all_runs += runs

        def judged(study: Study) -> list[Claim]:
            return [
                beats(study, run, baseline, text, self, family="all", section=section)
                for text, (run, baseline) in claims.items()
            ]

        return compare(self, all_runs, judged, self.scale.stored_control_seeds)

    def _question(self, name: str) -> Experiment:
        claims, shown = {}, [NONE]
        for run, baseline in QUESTIONS[name](self.scale):
            claims[f"{_title(run)} beats {_title(baseline)}"] = (run, baseline)
            shown += [baseline, run]
        question = self.ask(claims, shown)
        if name != "recipe":
            return question
        return replace(question, claims=lambda study: _under_both(question.claims(study)))


def _title(run: Run) -> str:
    return f"{run.name} ({run.note})" if run.note else run.name


# Does the answer depend on the architecture and the optimiser, which together are the recipe?


def _recipe(scale: Scale) -> Pairs:
    """List the same comparisons under the tuned recipe, and then under the paper's."""
    pairs = []
    for note, recipe in ((_TUNED, TUNED_RECIPE), (_PAPERS, scale.paper_recipe())):
        telling = ("decoder", "structure_optimizer", "text_optimizer")
        if all(getattr(scale, name) == recipe[name] for name in telling):  # it is the scale's
            pairs += _UNDER_BOTH_RECIPES
            continue
        for run, baseline in _UNDER_BOTH_RECIPES:
            pairs.append((Run(run.arm, note, recipe), Run(baseline.arm, note, recipe)))
    return pairs


def _under_both(claims: Sequence[Claim]) -> list[Claim]:
    """Give each recipe's claims, and then a claim on each comparison that rests on the two."""
    names = [f"{run} beats {baseline}" for run, baseline in _UNDER_BOTH_RECIPES]

    def under(recipe: str, of_recipe: Sequence[Claim]) -> tuple[list[Claim], list[Verdict]]:
        renamed = [
            replace(claim, text=f"{name} under {recipe}", family=recipe)
            for name, claim in zip(names, of_recipe, strict=True)
        ]
        intervals = screened([claim.contrast for claim in renamed])
        return renamed, [below_zero(interval) for interval in intervals]

    tuned, tuned_verdicts = under(_TUNED, claims[: len(names)])
    papers, papers_verdicts = under(_PAPERS, claims[len(names) :])
    joint = map(_joint_claim, names, tuned, papers, tuned_verdicts, papers_verdicts)
    return [*tuned, *papers, *joint]


def _joint_claim(
    name: str, tuned: Claim, papers: Claim, tuned_verdict: Verdict, papers_verdict: Verdict
) -> Claim:
    requirements = [
        Requirement(claim.gate == OPEN, f"under {claim.family}, {claim.gate}")
        for claim in (tuned, papers)
    ]
    return replace(
        tuned,
        text=f"{name} under both recipes",
        contrast=papers.contrast - tuned.contrast,
        rule=partial(_agreed, tuned_verdict, papers_verdict),
        measure="change under the paper's recipe, against that under the tuned one, %",
        rows=[*tuned.rows, *papers.rows],
        family="both",
        note=_NOTE_ON_BOTH,
        gate=gate(*requirements),
        blind=tuned.blind or papers.blind,
    )


def _agreed(first: Verdict, second: Verdict, difference: Interval) -> Verdict:
    """Join two recipes' verdicts. They count as different only if their `difference` is clear."""
    if first == second:
        return first
    return "undecided" if below_zero(difference) == "undecided" else "depends on the recipe"


# The other questions


def _changed(run: Run, **changes: Any) -> Run:
    """Give a run other settings, and a note that names them."""
    return Run(run.arm, joined(*(f"{name} {value}" for name, value in changes.items())), changes)


def _against_more_text(scale: Scale, further_steps: int) -> Pairs:
    """Ask whether structure beats no pretraining that has so many more steps on text."""
    if not scale.text_steps:
        raise InputError(
            "The questions `steps` and `tokens` add steps of finetuning, but this scale counts "
            "epochs. Either set text_steps, or leave these two out of `questions`."
        )
    steps = scale.text_steps + further_steps
    baseline = Run("none", f"{steps:,} steps", {"text_steps": steps})
    return [(Run(arm), baseline) for arm in ("nested", "constituency", "arc", "depth")]


def _in_between(better: Run, lesser: Run) -> Pairs:
    """Ask whether a run ends behind a `better` one, and yet ahead of no pretraining."""
    return [(better, lesser), (lesser, NONE)]


def _still_gains(**changes: Any) -> Pairs:
    """Ask whether constituency beats no pretraining, with these changes to both."""
    return [(_changed(CONSTITUENCY, **changes), _changed(NONE, **changes))]


def _shuffled(scale: Scale) -> Pairs:
    pairs: list[tuple[Run, Run]] = []
    for run in (CONSTITUENCY, ARC):
        pairs += _in_between(run, Run(run.arm, "weights shuffled", {"transfer": "shuffled"}))
    return pairs


def _naturalness(scale: Scale) -> Pairs:
    return [(Run(arm), CONSTITUENCY) for arm in ("matched", "bigram", "shuffle-dyck", "repetition")]


def _weights(scale: Scale) -> Pairs:
    parts = ("attention", "mlp", "embeddings", "all-but-embeddings")
    return [(_changed(CONSTITUENCY, transfer=part), NONE) for part in parts]


def _size(scale: Scale) -> Pairs:
    large = _changed(NONE, initialisation="large-embeddings")
    return [(large, _changed(NONE, initialisation="gpt2"))]


def _length(scale: Scale) -> Pairs:
    shorter = _changed(CONSTITUENCY, structure_steps=max(1, scale.structure_steps // 4))
    return _in_between(CONSTITUENCY, shorter)


QUESTIONS: dict[str, Callable[[Scale], Pairs]] = {
    "recipe": _recipe,
    "steps": lambda scale: _against_more_text(scale, scale.structure_steps),
    "shuffled": _shuffled,
    "crossings": lambda scale: [(Run("crossed 0.3"), ARC)],
    "tokens": lambda scale: _against_more_text(scale, scale.text_steps // 4 + 1),
    "muon": lambda scale: _still_gains(structure_optimizer="muon", text_optimizer="muon"),
    "naturalness": _naturalness,
    "encodings": lambda scale: [(Run("heads"), ARC), (Run("apart"), CONSTITUENCY)],
    "weights": _weights,
    "size": _size,
    "length": _length,
    "tenth": lambda scale: _still_gains(text_share=scale.text_share / 10),
    "fortieth": lambda scale: _still_gains(text_share=scale.text_share / 40),
}
