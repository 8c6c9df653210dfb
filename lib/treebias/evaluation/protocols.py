"""The three ways to score the BabyLM tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    """`may` and `final` are versions of the official pipeline, and `corrected` mends its faults."""

    start_token: bool  # put BOS before a ranked text, so that its first token is scored
    wug_correlation: bool  # with human choices, and not the share of wins for the first form
    end_may_start: bool = False  # where there is no BOS, put the end-of-text token there
    ties_as_chance: bool = False  # and not as a win for the first candidate, which is the answer
    reading_space: bool = False  # keep the space before a word
    pools_last: bool = False  # GLUE reads the last token's state, and not the first's
    last_epoch: bool = False  # GLUE reports that, and not the one that is best on the same rows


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
