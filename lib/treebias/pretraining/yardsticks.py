"""The work of fitting n-grams on the tokens that a model read, and of scoring them as it is."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from treebias.core.ngram import ORDERS, KneserNey
from treebias.core.sampling import spread
from treebias.core.text import END_OF_TEXT, TextStream, Tokens, text_blocks
from treebias.data.models.tokenizers import load_tokenizer
from treebias.data.token_files import load_tokens
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.evaluation.packing import Request
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.ranking import judge, score_items
from treebias.evaluation.tasks import TaskData


def fit_ngrams(
    space: Workspace, validation_tokens: int, direction: str = "", **reading: Any
) -> Tables:
    """A bigram and a trigram on the blocks that were read, and again on all the text."""
    text = space.parent("text")
    tokens = partial(load_tokens, text, direction=direction)
    held_out = {
        "validation": spread(
            text_blocks(tokens("validation"), reading["context"]), validation_tokens
        ),
        "whole validation" if direction else "test": tokens("validation" if direction else "test")[
            None
        ],
    }
    read, every = _blocks(text, direction=direction, **reading)
    vocabulary, rows = load_tokenizer(text).get_vocab_size(), list[Row]()
    for blocks in [read] if len(read) == len(every) else [read, every]:
        for name, order in ORDERS.items():
            model = KneserNey(blocks, vocabulary, order)
            for split, own in held_out.items():
                row: Row = {"model": name, "tokens": blocks.size, "split": split}
                rows.append(row | {"perplexity": round(model.perplexity(own), 4)})
    return {"yardsticks": rows}


def score_trigram(space: Workspace, items: TaskData, sample: int, **reading: Any) -> Tables:
    """On minimal pairs, under `corrected`. `items` are a `sample` of each file already."""
    tokenizer = load_tokenizer(text := space.parent("text"))
    model = KneserNey(_blocks(text, **reading)[0], tokenizer.get_vocab_size(), ORDERS["trigram"])
    scorer: Any = _NgramScorer(model, tokenizer)
    ranking = score_items(items.items, scorer, tokenizer.token_to_id(END_OF_TEXT))
    score = judge(items.task, ranking, PROTOCOLS["corrected"]).score
    assert score is not None
    return {"trigram": [{"column": items.task, "score": round(score, 4)}]}


def _blocks(
    text: Path, context: int, blocks: int, share: float, seed: int, direction: str = ""
) -> tuple[Tokens, Tokens]:
    """Those among the first so many that a model reads, or with 0 in an epoch; and all."""
    tokens = load_tokens(text, "train", direction)
    stream = TextStream(tokens, 1, context, seed, direction == "reversed", share)
    return stream.first(blocks or stream.size), stream.blocks


class _NgramScorer:
    """As much of a `Scorer` as whole sentences need."""

    def __init__(self, model: KneserNey, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        tokenizer.encode_special_tokens = True

    def requests(self, candidates: Sequence[tuple[str, str]], start: int) -> list[Request]:
        texts = (self.tokenizer.encode(text, add_special_tokens=False) for _, text in candidates)
        return [Request((start, *text.ids), 1) for text in texts]

    def score(self, items: Iterable[Sequence[Request]], count: int) -> Iterator[NDArray[Any]]:
        for item in items:
            totals = [self.model.log_chances(np.array([own.tokens])).sum() for own in item]
            yield np.round(totals, 9)  # the same terms in another order are a tie

    def fits(self, requests: object) -> bool:
        return True
