"""A verdict is a finding only if the models had learned what the claim is about.

Each claim lists its requirements, and its *gate* says which of them the models did not meet.
"""

from typing import NamedTuple

from treebias.engine.study.claims import OPEN


class Requirement(NamedTuple):
    """This is one thing that the models must have learned."""

    is_met: bool
    failure: str  # what a reader is told if it is not met


def gate(*requirements: Requirement) -> str:
    """Give the `gate` of a claim: `OPEN`, or else the failures among its requirements."""
    failures = [requirement.failure for requirement in requirements if not requirement.is_met]
    return "; ".join(failures) or OPEN


def beats_bigram(name: str, perplexity: float, bigram_perplexity: float) -> Requirement:
    """Require that the language model of this name predicts text better than a bigram does."""
    failure = f"{name} has not learned the text better than a bigram"
    return Requirement(perplexity < bigram_perplexity, failure)
