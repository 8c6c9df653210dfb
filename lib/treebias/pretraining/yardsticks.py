"""The n-gram baselines. They are fitted on the tokens that a model read, and scored as it is."""

from collections.abc import Iterable, Iterator, Sequence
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
    """Fit a bigram and a trigram on the blocks that the models read, and again on all the text.

    `reading` has the arguments of `_training_blocks`, which say what the models read.
    """
    text_folder = space.parent("text")
    validation = load_tokens(text_folder, "validation", direction)
    sample = spread(text_blocks(validation, reading["context"]), validation_tokens)
    held_out = {"validation": sample}
    if direction:  # Li et al.'s corpus has no test split
        held_out["whole validation"] = validation[None]
    else:
        held_out["test"] = load_tokens(text_folder, "test")[None]

    blocks_read, all_blocks = _training_blocks(text_folder, direction=direction, **reading)
    training_sets = [blocks_read]
    if len(blocks_read) != len(all_blocks):
        training_sets.append(all_blocks)
    vocabulary = load_tokenizer(text_folder).get_vocab_size()
    rows: list[Row] = []
    for blocks in training_sets:
        for name, order in ORDERS.items():
            model = KneserNey(blocks, vocabulary, order)
            for split, tokens in held_out.items():
                row: Row = {"model": name, "tokens": blocks.size, "split": split}
                rows.append(row | {"perplexity": round(model.perplexity(tokens), 4)})
    return {"yardsticks": rows}


def score_trigram(space: Workspace, items: TaskData, sample: int, **reading: Any) -> Tables:
    """Score a trigram on minimal pairs, under the protocol `corrected`.

    The `items` are a `sample` of each file already.
    """
    text_folder = space.parent("text")
    tokenizer = load_tokenizer(text_folder)
    blocks_read, _ = _training_blocks(text_folder, **reading)
    model = KneserNey(blocks_read, tokenizer.get_vocab_size(), ORDERS["trigram"])
    scorer: Any = _NgramScorer(model, tokenizer)
    ranking = score_items(items.items, scorer, tokenizer.token_to_id(END_OF_TEXT))
    score = judge(items.task, ranking, PROTOCOLS["corrected"]).score
    assert score is not None
    return {"trigram": [{"column": items.task, "score": round(score, 4)}]}


def _training_blocks(
    text_folder: Path, context: int, blocks: int, share: float, seed: int, direction: str = ""
) -> tuple[Tokens, Tokens]:
    """Give the first so many `blocks` that a model reads, and all the blocks of the text.

    With `blocks` of 0, the model reads whole epochs.
    """
    tokens = load_tokens(text_folder, "train", direction)
    stream = TextStream(tokens, 1, context, seed, direction == "reversed", share)
    return stream.first(blocks or stream.size), stream.blocks


class _NgramScorer:
    """This has those methods of a `Scorer` that scoring whole sentences needs."""

    def __init__(self, model: KneserNey, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        tokenizer.encode_special_tokens = True

    def requests(self, candidates: Sequence[tuple[str, str]], start: int) -> list[Request]:
        texts = (self.tokenizer.encode(text, add_special_tokens=False) for _, text in candidates)
        return [Request((start, *text.ids), 1) for text in texts]

    def score(self, items: Iterable[Sequence[Request]], count: int) -> Iterator[NDArray[Any]]:
        for item in items:
            totals = [self.model.log_chances(np.array([text.tokens])).sum() for text in item]
            yield np.round(totals, 9)  # the same terms in another order are a tie

    def fits(self, requests: object) -> bool:
        return True
