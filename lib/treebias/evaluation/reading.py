"""Eye tracking and self-paced reading: how much of a word's time its surprisal explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from treebias.evaluation.packing import Request
from treebias.evaluation.protocols import Protocol
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.rows import read_csv

if TYPE_CHECKING:
    from treebias.evaluation.scorer import Scorer

_EYE = ("rtfirstfix", "rtfirstpass", "rtgopast", "rtrightbound")
_SELF_PACED = "self_paced_reading_time"
_BASE = ("subtlex_log10", "length", "context_length")
_MISSING = ("", "na", "n/a", "nan")

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Word:
    """`own` and `previous` are each a context and a word. A missing number is NaN."""

    own: tuple[str, str]
    previous: tuple[str, str] | None
    numbers: dict[str, float]

    @property
    def content(self) -> object:
        return self.own, self.previous, self.numbers


def read_words(files: Sequence[Path]) -> list[Word]:
    words = []
    for line in (line for file in files for line in read_csv(file)):
        # The official file has lost one context, the word "None", which its sentence still shows.
        context = line.text("item") or _context_in(line.fields)
        if not context or not line.text("word"):
            raise line.fault("wrong_value", "neither item nor word may be empty")
        previous = (line.text("prev_item"), line.text("prev_word"))
        numbers = {
            name: math.nan if line.text(name).lower() in _MISSING else line.real(name)
            for name in (*_EYE, _SELF_PACED, *_BASE, "prev_length")
        }
        words.append(
            Word((context, line.text("word")), previous if all(previous) else None, numbers)
        )
    return words


def explain_times(words: Sequence[Word], scorer: "Scorer", protocol: Protocol) -> TaskScore:
    pairs = list(dict.fromkeys(pair for w in words for pair in (w.own, w.previous) if pair))
    requests = {pair: _requests(scorer, *pair, protocol) for pair in pairs}
    scores = scorer.score(requests.values(), len(pairs))
    surprisal = {pair: -own.sum() for pair, own in zip(pairs, scores, strict=True)}
    own = np.array([surprisal[word.own] for word in words])
    previous = np.array([surprisal[w.previous] if w.previous else math.nan for w in words])

    def column(name: str) -> Floats:
        return np.array([word.numbers[name] for word in words])

    base = [column(name) for name in _BASE]
    groups = {
        "eye_tracking": fmean(gain(column(name), base, own) for name in _EYE),
        "self_paced": gain(column(_SELF_PACED), [*base, column("prev_length"), previous], own),
    }
    measure, too_long = "gain in R², %", sum(not scorer.fits(requests[w.own]) for w in words)
    if any(map(math.isnan, groups.values())):
        return TaskScore(None, {}, measure, len(words), note="Too few complete rows to fit.")
    chance = 100 / len(words)  # about what any one predictor gains in sample
    return TaskScore(fmean(groups.values()), groups, measure, len(words), chance, too_long=too_long)


def gain(times: Floats, base: Sequence[Floats], surprisal: Floats) -> float:
    """The percentage that surprisal explains of what `base` and its products leave unexplained."""
    products = [a * b for a, b in combinations(base, 2)]
    table = np.column_stack([times, np.ones_like(times), *base, *products, surprisal])
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < table.shape[1]:
        return math.nan
    without, with_it = (_unexplained(table[:, 0], own) for own in (table[:, 1:-1], table[:, 1:]))
    return 100 * (1 - with_it / without) if without else math.nan


def _unexplained(times: Floats, predictors: Floats) -> float:
    return float(np.square(times - predictors @ np.linalg.lstsq(predictors, times)[0]).sum())


def _context_in(fields: dict[str, str]) -> str:
    length = fields.get("context_length", "")
    words = fields.get("sentence", "").split()
    return " ".join(words[: int(length)]) if length.isdecimal() else ""


def _requests(scorer: "Scorer", context: str, word: str, protocol: Protocol) -> list[Request]:
    if protocol.reading_space:
        return scorer.requests([(context, f" {word}")], start_token=False)
    # Officially the word is glued to its context, which is tokenized anew before each piece.
    tokenizer, requests = scorer.tokenizer, []
    for place, piece in enumerate(tokenizer.encode(word, add_special_tokens=False)):
        text, before = tokenizer.decode([piece]), tuple(tokenizer.encode(context, verbose=False))
        target = tokenizer.encode(text, add_special_tokens=False)[:1] if place else []
        requests.append(Request((*before, *(target or [piece])), len(before)))
        context += text
    return requests
