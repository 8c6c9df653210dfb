"""The reading task asks how well a model's surprisal explains the time that people spend on a word.

A word's surprisal is its negative log-probability. The times are from eye tracking and from
self-paced reading. Each is fitted by linear regression, with surprisal and without it.
"""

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
from treebias.evaluation.ranking import TaskScore, window_note
from treebias.evaluation.rows import Line
from treebias.evaluation.spreadsheets import read_csv

if TYPE_CHECKING:
    from treebias.evaluation.scorer import Scorer

_EYE_TRACKING = ("rtfirstfix", "rtfirstpass", "rtgopast", "rtrightbound")
_SELF_PACED = "self_paced_reading_time"
_BASE_PREDICTORS = ("subtlex_log10", "length", "context_length")
_MISSING = ("", "na", "n/a", "nan")

Floats = NDArray[np.float64]
Regression = tuple[Floats, list[Floats]]  # the times, and the predictors other than surprisal


@dataclass(frozen=True)
class Word:
    """`current` and `previous` are each a context and a word. A missing number is NaN."""

    current: tuple[str, str]
    previous: tuple[str, str] | None
    numbers: dict[str, float]

    @property
    def content(self) -> object:
        return self.current, self.previous, self.numbers

    @property
    def texts(self) -> list[str]:
        return [" ".join(self.current)]


def read_words(files: Sequence[Path]) -> list[Word]:
    """Read a word, with its context and its reading times, from each row of the tables."""
    return [_word_in(line) for file in files for line in read_csv(file, "prev_word")]


def explain_times(words: Sequence[Word], scorer: "Scorer", protocol: Protocol) -> TaskScore:
    """Score a model by how much its surprisal adds to the regressions of the reading times."""
    requests = {}
    for word in words:
        for in_context in (word.current, word.previous):
            if in_context and in_context not in requests:
                requests[in_context] = _requests(scorer, *in_context, protocol)
    surprisal = {}
    scores = scorer.score(requests.values(), len(requests))
    for in_context, log_probabilities in zip(requests, scores, strict=True):
        surprisal[in_context] = -log_probabilities.sum()
    current = np.array([surprisal[word.current] for word in words])
    previous = np.array([surprisal[word.previous] if word.previous else math.nan for word in words])

    gains = {}
    for name, regressions in _regressions(words, previous).items():
        gains[name] = fmean(gain(times, base, current) for times, base in regressions)
    measure = "gain in R², %"
    if any(math.isnan(value) for value in gains.values()):
        return TaskScore(None, {}, measure, len(words), note="Too few complete rows to fit.")
    too_long = sum(not scorer.fits(requests[word.current]) for word in words)
    return TaskScore(
        score=fmean(gains.values()),
        groups=gains,
        measure=measure,
        items=len(words),
        chance=fmean(chance for _, chance in fitted_rows(words).values()),
        too_long=too_long,
        note=window_note(too_long),
    )


def fitted_rows(words: Sequence[Word]) -> dict[str, tuple[int, float]]:
    """Count each measure's complete rows, and give the gain of a random predictor on them."""
    # Only the shapes of the tables matter, so zeros stand in for the surprisals.
    current = np.zeros(len(words))
    previous = np.array([0 if word.previous else math.nan for word in words])
    sizes = {}
    for name, regressions in _regressions(words, previous).items():
        rows, columns = min(_table(times, base, current).shape for times, base in regressions)
        degrees_of_freedom = rows - (columns - 2)  # before surprisal is added
        sizes[name] = rows, 100 / max(1, degrees_of_freedom)
    return sizes


def gain(times: Floats, base: Sequence[Floats], surprisal: Floats) -> float:
    """Give the percentage that surprisal explains of the variance that `base` leaves."""
    table = _table(times, base, surprisal)
    rows, columns = table.shape
    if rows < columns:
        return math.nan
    without_surprisal = _unexplained(table[:, 0], table[:, 1:-1])
    with_surprisal = _unexplained(table[:, 0], table[:, 1:])
    if without_surprisal == 0:
        return math.nan
    return 100 * (1 - with_surprisal / without_surprisal)


def _regressions(words: Sequence[Word], previous: Floats) -> dict[str, list[Regression]]:
    """List each measure's regressions. Self-paced reading also uses the `previous` surprisal."""

    def column(name: str) -> Floats:
        return np.array([word.numbers[name] for word in words])

    base = [column(name) for name in _BASE_PREDICTORS]
    return {
        "eye_tracking": [(column(name), base) for name in _EYE_TRACKING],
        "self_paced": [(column(_SELF_PACED), [*base, column("prev_length"), previous])],
    }


def _table(times: Floats, base: Sequence[Floats], surprisal: Floats) -> Floats:
    """Stack the times, a constant, the predictors, their products and surprisal, in full rows."""
    products = [first * second for first, second in combinations(base, 2)]
    table = np.column_stack([times, np.ones_like(times), *base, *products, surprisal])
    complete: Floats = table[~np.isnan(table).any(axis=1)]
    return complete


def _unexplained(times: Floats, predictors: Floats) -> float:
    """Give the sum of the squared residuals of a least-squares fit."""
    coefficients, *_ = np.linalg.lstsq(predictors, times)
    return float(np.square(times - predictors @ coefficients).sum())


def _word_in(line: Line) -> Word:
    # The official file has lost one context, the word "None", which its sentence still shows.
    context = line.text("item") or _context_in_sentence(line.fields)
    if not context or not line.text("word"):
        detail = "each row needs a word in the column 'word', and its context in the column 'item'"
        raise line.fault("wrong_value", detail)
    previous = (line.text("prev_item"), line.text("prev_word"))
    numbers = {}
    for name in (*_EYE_TRACKING, _SELF_PACED, *_BASE_PREDICTORS, "prev_length"):
        is_missing = line.text(name).lower() in _MISSING
        numbers[name] = math.nan if is_missing else line.real(name)
    return Word((context, line.text("word")), previous if all(previous) else None, numbers)


def _context_in_sentence(fields: dict[str, str]) -> str:
    length = fields.get("context_length", "")
    if not length.isdecimal():
        return ""
    words = fields.get("sentence", "").split()
    return " ".join(words[: int(length)])


def _requests(scorer: "Scorer", context: str, word: str, protocol: Protocol) -> list[Request]:
    """Make the requests whose scores add up to the log-probability of a word in its context."""
    if protocol.reading_space:
        return scorer.requests([(context, f" {word}")], start=None)

    # The official code glues the word to its context, and tokenizes that anew before each token.
    tokenizer = scorer.tokenizer
    requests = []
    for place, token in enumerate(tokenizer.encode(word, add_special_tokens=False)):
        text = tokenizer.decode([token])
        target = token
        if place > 0 and (encoded_again := tokenizer.encode(text, add_special_tokens=False)):
            target = encoded_again[0]
        before = tokenizer.encode(context, verbose=False)
        requests.append(Request((*before, target), len(before)))
        context += text
    return requests
