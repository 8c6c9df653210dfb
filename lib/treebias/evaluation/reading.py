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
from treebias.evaluation.ranking import TaskScore, window_notes
from treebias.evaluation.spreadsheets import read_csv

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

    @property
    def texts(self) -> list[str]:
        return [" ".join(self.own)]


def read_words(files: Sequence[Path]) -> list[Word]:
    words = []
    for line in (line for file in files for line in read_csv(file, "prev_word")):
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

    fits = _fits(words, previous)
    groups = {name: fmean(gain(*fit, own) for fit in parts) for name, parts in fits.items()}
    measure, too_long = "gain in R², %", sum(not scorer.fits(requests[w.own]) for w in words)
    if any(map(math.isnan, groups.values())):
        return TaskScore(None, {}, measure, len(words), note="Too few complete rows to fit.")
    chance = fmean(level for _, level in fitted_rows(words).values())
    note = " ".join(window_notes(too_long))
    score = fmean(groups.values())
    return TaskScore(score, groups, measure, len(words), chance, too_long=too_long, note=note)


def fitted_rows(words: Sequence[Word]) -> dict[str, tuple[int, float]]:
    """For each measure, its complete rows, and what a random predictor gains on them."""
    previous, sizes = np.array([0 if word.previous else math.nan for word in words]), {}
    for name, parts in _fits(words, previous).items():
        rows, columns = min(_table(*fit, np.zeros(len(words))).shape for fit in parts)
        sizes[name] = rows, 100 / max(1, rows - columns + 2)
    return sizes


def gain(times: Floats, base: Sequence[Floats], surprisal: Floats) -> float:
    """The percentage that surprisal explains of what `base` and its products leave unexplained."""
    table = _table(times, base, surprisal)
    if len(table) < table.shape[1]:
        return math.nan
    without, with_it = (_unexplained(table[:, 0], own) for own in (table[:, 1:-1], table[:, 1:]))
    return 100 * (1 - with_it / without) if without else math.nan


def _fits(words: Sequence[Word], previous: Floats) -> dict[str, list[tuple[Floats, list[Floats]]]]:
    """Each measure's times, with the predictors that surprisal is added to."""

    def column(name: str) -> Floats:
        return np.array([word.numbers[name] for word in words])

    base = [column(name) for name in _BASE]
    return {
        "eye_tracking": [(column(name), base) for name in _EYE],
        "self_paced": [(column(_SELF_PACED), [*base, column("prev_length"), previous])],
    }


def _table(times: Floats, base: Sequence[Floats], surprisal: Floats) -> Floats:
    products = [a * b for a, b in combinations(base, 2)]
    table = np.column_stack([times, np.ones_like(times), *base, *products, surprisal])
    complete: Floats = table[~np.isnan(table).any(axis=1)]
    return complete


def _unexplained(times: Floats, predictors: Floats) -> float:
    return float(np.square(times - predictors @ np.linalg.lstsq(predictors, times)[0]).sum())


def _context_in(fields: dict[str, str]) -> str:
    length = fields.get("context_length", "")
    words = fields.get("sentence", "").split()
    return " ".join(words[: int(length)]) if length.isdecimal() else ""


def _requests(scorer: "Scorer", context: str, word: str, protocol: Protocol) -> list[Request]:
    if protocol.reading_space:
        return scorer.requests([(context, f" {word}")], start=None)
    # Officially the word is glued to its context, which is tokenized anew before each piece.
    tokenizer, requests = scorer.tokenizer, []
    for place, piece in enumerate(tokenizer.encode(word, add_special_tokens=False)):
        text, before = tokenizer.decode([piece]), tuple(tokenizer.encode(context, verbose=False))
        target = tokenizer.encode(text, add_special_tokens=False)[:1] if place else []
        requests.append(Request((*before, *(target or [piece])), len(before)))
        context += text
    return requests
