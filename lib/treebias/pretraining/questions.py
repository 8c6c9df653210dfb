"""The questions that Ju et al. leave open: for each, the models to train and the claims to judge.

A question's claims are fixed before its models are trained, and every one of them is reported.
`fortieth` and `size` are follow-ups, which seed 0 of `tenth` and `weights` suggested.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from treebias.errors import InputError
from treebias.pretraining.grid import ARMS, Run
from treebias.study.scales import Scale
from treebias.values import joined

STRUCTURED = ("nested", "constituency", "arc", "depth")
DIALS = (0.03, 0.3, 1.0)


class Claim(NamedTuple):
    """That `run` ends with a lower test perplexity than `baseline`.

    With a pair in `more_than`, that it does so by a larger share than the first of those does.
    """

    text: str
    run: Run
    baseline: Run
    more_than: tuple[Run, ...] = ()


class Question(NamedTuple):
    runs: list[Run]  # in the order in which they are shown
    claims: list[Claim]

    @property
    def models(self) -> list[Run]:
        """`runs`, and any other that a claim names."""
        named = [run for own in self.claims for run in (own.run, own.baseline, *own.more_than)]
        return list(dict.fromkeys([*self.runs, *named]))


def models_of(questions: Iterable[Question]) -> list[Run]:
    """Each once, though questions share some."""
    return list(dict.fromkeys(run for question in questions for run in question.models))


NONE, CONSTITUENCY, ARC = Run("none"), Run("constituency"), Run("arc")
EMBEDDINGS_ALONE = Run("constituency", "embeddings alone", {"transfer": "embeddings"})
FRESH_EMBEDDINGS = Run("constituency", "fresh embeddings", {"transfer": "all-but-embeddings"})


def _steps(scale: Scale) -> Question:
    longer, arms = _unpretrained(scale)[-1], [Run(arm) for arm in STRUCTURED]
    claims = [Claim(f"{run} beats as many steps spent on text", run, longer) for run in arms]
    return Question([NONE, longer, *arms], claims)


def _tokens(scale: Scale) -> Question:
    """Its claims are of another kind; see `Controls.saved_tokens`."""
    return Question([*_unpretrained(scale), *map(Run, ARMS[1:])], [])


def _muon(scale: Scale) -> Question:
    muon = {"structure_optimizer": "muon", "text_optimizer": "muon"}
    none, *arms = (Run(arm, "Muon", muon) for arm in ARMS)
    claims = [Claim(f"{run.arm} beats none under Muon", run, none) for run in arms]
    adamw = _pinned(CONSTITUENCY, scale, "AdamW", **dict.fromkeys(muon, "adamw"))
    claims.append(Claim("Muon alone beats constituency under AdamW", none, adamw))
    return Question([NONE, adamw, none, *arms], claims)


def _naturalness(scale: Scale) -> Question:
    imitations = [Run(arm) for arm in ("matched", "bigram", "shuffle-dyck", "repetition")]
    claims = [Claim(f"constituency beats {run}", CONSTITUENCY, run) for run in imitations]
    claims += [Claim(f"{run} beats none", run, NONE) for run in imitations]
    return Question([NONE, CONSTITUENCY, *imitations], claims)


def _crossings(scale: Scale) -> Question:
    crossed = [Run(f"crossed {dial:g}") for dial in DIALS]
    claims = [Claim(f"crossings help: {run} beats arc", run, ARC) for run in crossed]
    return Question([NONE, ARC, *crossed], claims)


def _encodings(scale: Scale) -> Question:
    heads, apart = Run("heads"), Run("apart")
    claims = [
        Claim("the whole tree helps: heads beats arc", heads, ARC),
        Claim("closing ids of their own help: apart beats constituency", apart, CONSTITUENCY),
        *(Claim(f"{run} beats none", run, NONE) for run in (heads, apart)),
    ]
    return Question([NONE, ARC, heads, CONSTITUENCY, apart], claims)


def _weights(scale: Scale) -> Question:
    parts = ("attention", "mlp", "positions", "embeddings")
    alone = [Run("constituency", f"{part} alone", {"transfer": part}) for part in parts]
    claims = [Claim(f"keeping {run.note} beats none", run, NONE) for run in alone]
    claims.append(Claim("sampled embeddings beat fresh ones", CONSTITUENCY, FRESH_EMBEDDINGS))
    return Question([NONE, *alone, FRESH_EMBEDDINGS, CONSTITUENCY], claims)


def _length(scale: Scale) -> Question:
    short, long = (
        Run("constituency", f"{steps:,} steps", {"structure_steps": steps})
        for steps in (max(1, scale.structure_steps // 4), 4 * scale.structure_steps)
    )
    claims = [
        Claim("a quarter of the pretraining beats none", short, NONE),
        Claim("the usual pretraining beats a quarter of it", CONSTITUENCY, short),
        Claim("four times the pretraining beats the usual", long, CONSTITUENCY),
    ]
    return Question([NONE, short, CONSTITUENCY, long], claims)


def _size(scale: Scale) -> Question:
    large = Run("none", "large embeddings", {"initialisation": "large-embeddings"})
    none, sampled, real = (
        _pinned(run, scale, "GPT-2's initialisation", initialisation="gpt2")
        for run in (NONE, EMBEDDINGS_ALONE, CONSTITUENCY)
    )
    claims = [
        Claim("large random embeddings beat none", large, none),
        Claim("constituency beats large random embeddings", real, large),
        Claim("its embeddings alone beat large random ones", sampled, large),
    ]
    return Question([none, large, sampled, real], claims)


def _less_text(part: str, divisor: int, scale: Scale) -> Question:
    less = {"text_share": scale.text_share / divisor}
    none, real = (Run(arm, f"a {part} of the text", less) for arm in ("none", "constituency"))
    claims = [
        Claim(f"constituency beats none on a {part} of the text", real, none),
        Claim(f"it gains more on a {part} than on all", real, none, (CONSTITUENCY, NONE)),
    ]
    return Question([NONE, CONSTITUENCY, none, real], claims)


def _pinned(run: Run, scale: Scale, note: str, **settings: str) -> Run:
    """With the settings that a claim takes for granted, even if the scale has others."""
    if all(getattr(scale, name) == value for name, value in settings.items()):
        return run
    return Run(run.arm, joined(run.note, note), {**run.changes, **settings})


def _unpretrained(scale: Scale) -> list[Run]:
    """Shortest first. The last takes as many steps as pretraining and finetuning together."""
    if not (usual := scale.text_steps):
        raise InputError("the questions steps and tokens count steps: set text_steps")
    total = usual + scale.structure_steps
    lengths = {n for n in (usual // 2, usual, 3 * usual // 2) if 0 < n < total} | {total}
    return [
        NONE if n == usual else Run("none", f"{n:,} steps", {"text_steps": n})
        for n in sorted(lengths)
    ]


QUESTIONS: dict[str, Callable[[Scale], Question]] = {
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


def questions_at(scale: Scale, names: Iterable[str] | None = None) -> dict[str, Question]:
    """All of them, or those named."""
    return {name: QUESTIONS[name](scale) for name in names or QUESTIONS}
