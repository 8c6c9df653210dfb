"""A protocol is a set of rules for scoring the BabyLM tasks. There are three."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    """`may` and `final` are versions of the official pipeline, and `corrected` mends its faults."""

    # A start token goes before a ranked text, so that the text's first token is scored.
    start_token: bool
    # WUG is scored by correlation with people's choices, and not by how often the first form wins.
    wug_correlation: bool
    # If the tokenizer has no start token, its end-of-text token serves as one.
    end_may_start: bool = False
    # A tie counts as a guess, and not as a win for the first candidate, which is the answer.
    ties_as_chance: bool = False
    # The reading task keeps the space before a word.
    reading_space: bool = False
    # (Super)GLUE reads the last token's state, and not the first's.
    pools_last: bool = False
    # (Super)GLUE reports the last epoch, and not the one that is best on the reported rows.
    last_epoch: bool = False


PROTOCOLS = {
    "may": Protocol(start_token=True, wug_correlation=False),
    "final": Protocol(start_token=False, wug_correlation=True),
    "corrected": Protocol(
        start_token=True,
        wug_correlation=True,
        end_may_start=True,
        ties_as_chance=True,
        reading_space=True,
        pools_last=True,
        last_epoch=True,
    ),
}
