"""What it will cost to parse Wikipedia, which is known before any of it is downloaded."""

from typing import Self

from treebias.data.corpora import wikipedia
from treebias.engine.jobs.messages import ask_consent, duration, has_agreed_to, note

# Words that Stanza parses in a second. Both are assumed, as its English models were never run here.
GPU_WORDS, CORE_WORDS = 1000, 200

# The text takes about 10, its two trees 50 in the jobs and 50 in the cache, and their shapes 30.
_BYTES_PER_WORD = 140


class Unparsed(str):
    """This names the trees of Wikipedia's first `words` words, in a list of missing data."""

    words: int

    def __new__(cls, words: int) -> Self:
        name = super().__new__(cls, f"Stanza's trees of {words:,} words of {wikipedia.NAME}")
        name.words = words
        return name

    @property
    def core_seconds(self) -> float:
        return self.words / CORE_WORDS

    @property
    def gpu_seconds(self) -> float:
        return self.words / GPU_WORDS

    @property
    def disk(self) -> int:
        return self.words * _BYTES_PER_WORD

    def tell_and_ask(self) -> None:
        """Tell this cost, unless it was part of a total. A page may read trees without a job."""
        if not has_agreed_to(self):
            note(
                f"{self} take about {duration(self.gpu_seconds, longest='hour')} on one GPU, if it "
                f"parses {GPU_WORDS:,} words a second."
            )
            ask_consent(self.core_seconds, includes=[self])
