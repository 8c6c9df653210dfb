"""A real model is slow, so its audit selects which sentences to score and to choose a layer on."""

from collections.abc import Sequence
from typing import NamedTuple

from treebias.branching.audit.sample import (
    FOR_CHOOSING,
    NOT_SAMPLED,
    NOT_SHARED,
    PART_SIZE,
    UNREADABLE,
    Sample,
)
from treebias.branching.gold import Gold
from treebias.branching.models import LanguageModel
from treebias.core.activations import Words
from treebias.core.errors import InputError
from treebias.core.sampling import evenly
from treebias.engine.jobs.messages import note

# Operations in ten minutes. They are fixed and not timed, so that a rerun takes the same sample.
BUDGET = {"cpu": 6e13, "gpu": 3e15}
SHORT = 15  # words, in the sentences that a sample for impact is taken from
_SMALLEST_SAMPLE = 20
_MOST_TO_CHOOSE_ON = 500
_MOST_FOR_IMPACT = 80  # short ones, as in the notebooks, since choosing runs through every layer

Lengths = dict[int, int]  # the number of words in each sentence, by the sentence's number


class Selection(NamedTuple):
    scored: Gold
    for_choosing: Gold  # the layer and head are chosen on these
    left_out: dict[str, int]  # how many of the sample are not scored, by the reason
    remarks: list[str]


class Selector:
    """This selects sentences that the models can read, and only as many as they have time for.

    The `examples` show into how many tokens a word is cut. If the method `masks`, the models run
    once for each pair of words in a sentence.
    """

    def __init__(
        self, models: Sequence[LanguageModel], masks: bool, examples: Sequence[Words]
    ) -> None:
        self.models, self.masks = models, masks
        tokens = sum(models[0].pieces(words) for words in examples)
        self.tokens_per_word = tokens / sum(len(words) for words in examples)

    def operations(self, words: int) -> float:
        """Estimate what a sentence costs. A token takes two operations for each weight."""
        passes = words * (words + 1) / 2 if self.masks else 1
        weights = sum(model.size for model in self.models)
        return 2 * weights * passes * self.tokens_per_word * words

    def select(
        self,
        sample: Sample,
        validation: Sample | None,
        count: int | None,
        required: set[int],
        must_choose: bool,
    ) -> Selection:
        """Select the `required` sentences, or else `count` of them, or else ten minutes' worth.

        If the audit `must_choose` a layer or a head, other sentences are selected for that.
        """
        to_score, to_choose_on = _divide(sample, validation, required, must_choose)
        if required:
            count = len(to_score)
        size = count or self._affordable_size(to_score, to_choose_on, sample.size)
        picked = sample.only(set(self._pick(to_score, size)))
        scored = self._readable(picked)
        numbers = self._pick_for_choosing(to_choose_on, size, sample.size)
        for_choosing = self._readable((validation or sample).only(set(numbers)))
        if not scored or (to_choose_on and not for_choosing):
            raise InputError(
                "The model can read none of these sentences whole. Each is longer than its "
                "context, or has a word that its tokenizer drops. Use another model or treebank."
            )

        remarks = []
        if len(picked) < len(to_score):
            longest = max(len(words) for words in picked.words)
            why = "" if count else ", as all would take too long; `--sentences` sets the count"
            remark = (
                f"This is a sample of {len(picked):,} of {sample.size:,} sentences, "
                f"with up to {longest} words{why}."
            )
            note(remark)
            remarks.append(remark)
        left_out = {
            NOT_SHARED if required else FOR_CHOOSING: sample.size - len(to_score),
            NOT_SAMPLED: len(to_score) - len(picked),
            UNREADABLE: len(picked) - len(scored),
        }
        return Selection(scored, for_choosing, left_out, remarks)

    def _affordable_size(self, to_score: Lengths, to_choose_on: Lengths, total: int) -> int:
        """Find how many of the `total` sentences can be scored within the budget."""
        budget = BUDGET["cpu" if self.models[0].device == "cpu" else "gpu"]

        def cost(size: int) -> float:
            lengths = [to_score[number] for number in self._pick(to_score, size)]
            for number in self._pick_for_choosing(to_choose_on, size, total):
                lengths.append(to_choose_on[number])
            return sum(self.operations(words) for words in lengths)

        size = min(len(to_score), PART_SIZE)
        if self.masks and cost(size) > budget:
            size = max(_SMALLEST_SAMPLE, _count_short(to_score))
        while size > _SMALLEST_SAMPLE and cost(size) > budget:
            size = int(0.95 * size)
        return size

    def _pick(self, lengths: Lengths, size: int) -> list[int]:
        """Pick the numbers of so many sentences, spread evenly over the lengths.

        They are taken two at a time, since own F1 needs another sentence of the same length.
        """
        by_length = sorted(lengths, key=lambda number: lengths[number])
        if self.masks:
            by_length = by_length[: max(size, _count_short(lengths))]
        picked = []
        for start in evenly(range(0, len(by_length), 2), (size + 1) // 2):
            picked += by_length[start : start + 2]
        return picked[:size]

    def _pick_for_choosing(self, lengths: Lengths, size: int, total: int) -> list[int]:
        """Pick the sentences to choose a layer on, where `size` of `total` sentences are scored."""
        most = _MOST_FOR_IMPACT if self.masks else _MOST_TO_CHOOSE_ON
        if size < total:  # a small sample is meant to be quick
            most = min(most, size)
        if not self.masks:
            return self._pick(lengths, most)
        longest = max([SHORT, *sorted(lengths.values())[:_SMALLEST_SAMPLE]])
        return evenly([number for number, words in lengths.items() if words <= longest], most)

    def _readable(self, gold: Gold) -> Gold:
        return gold.only(n for n, words in enumerate(gold.words) if self._can_read(words))

    def _can_read(self, words: Words) -> bool:
        model, *twins = self.models
        return model.can_read(words) and all(twin.can_read(words[::-1]) for twin in twins)


def _divide(
    sample: Sample, validation: Sample | None, required: set[int], must_choose: bool
) -> tuple[Lengths, Lengths]:
    """Give the sentences that may be scored, and those that a layer may be chosen on.

    The latter are the `validation` part, or else those that are not `required`, or else every
    fourth sentence.
    """
    to_score, spare = {}, {}
    for number, length in _lengths(sample).items():
        if required and number not in required:
            spare[number] = length
        else:
            to_score[number] = length

    if not must_choose:
        return to_score, {}
    if validation:
        return to_score, _lengths(validation)
    if spare:
        return to_score, spare
    if len(to_score) < 2:
        raise InputError(
            "There is only one sentence, and the layer must be chosen on other sentences than "
            "those that are scored. Give more sentences, or fix `feature`, `layer` and `head`."
        )
    for number in list(to_score)[1::4]:
        spare[number] = to_score.pop(number)
    return to_score, spare


def _lengths(sample: Sample) -> Lengths:
    lengths: list[int] = []
    for gold in sample.parts:
        lengths += gold.brackets.lengths.tolist()
    return dict(enumerate(lengths))


def _count_short(lengths: Lengths) -> int:
    return sum(words <= SHORT for words in lengths.values())
