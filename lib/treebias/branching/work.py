"""These jobs prepare Li et al.'s corpus in both directions, and train their models on it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from treebias.branching.gold import DIRECTIONS
from treebias.core.sampling import in_batches
from treebias.core.text import Tokens, tokenize_both_ways, train_tokenizer, train_wordpiece
from treebias.data.corpora.splits import Part
from treebias.data.corpora.text import Text
from treebias.data.corpora.unseen import without_sentences
from treebias.data.corpora.words import Sentences, split_words
from treebias.data.models.tokenizers import save_tokenizer
from treebias.data.token_files import load_tokens, save_tokens
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.lines import read_lines

_LINES_AT_ONCE = 16_384


def prepare_corpus(
    space: Workspace, text: Text, sentences: Sentences, kind: str, vocabulary: int
) -> Tables:
    """Learn a tokenizer, and save the tokens of L and of L′.

    The models train on the text and on the treebank's training sentences, less any line that holds
    a validation or test sentence. They are validated on the treebank's validation sentences.
    """
    held_out = [*sentences.splits["validation"], *sentences.splits["test"]]
    paragraphs = (tuple(split_words(paragraph)) for paragraph in text.paragraphs["train"])
    words_file = space.scratch / "lines.txt"  # splitting into words is slow, so it is done once
    with words_file.open("w", encoding="utf-8") as file:
        for words in without_sentences(held_out, chain(paragraphs, sentences.splits["train"])):
            print(json.dumps(words), file=file)

    training_text = Part(lambda files: map(" ".join, _read_words(files)), [words_file])
    if kind == "bert":
        tokenizer = train_wordpiece(training_text, vocabulary)
    else:
        tokenizer = train_tokenizer(training_text, vocabulary, space_first=True)
    save_tokenizer(tokenizer, space.output)
    return {
        "corpus": [
            _save_both_ways(space, tokenizer, "train", _read_words([words_file])),
            _save_both_ways(space, tokenizer, "validation", sentences.splits["validation"]),
        ]
    }


def train_model(space: Workspace, **settings: Any) -> Tables:
    """Train one model on L or on L′. The settings are those of `training.train_on_corpus`."""
    from treebias.branching.training import train_on_corpus  # planning should not wait for torch

    return train_on_corpus(space, **settings)


def _read_words(files: Sequence[Path]) -> Iterator[list[str]]:
    return (json.loads(line) for file in files for _, line in read_lines(file))


def _save_both_ways(
    space: Workspace, tokenizer: Tokenizer, split: str, lines: Iterable[Sequence[str]]
) -> Row:
    """Tokenize a split in chunks, which fit in memory, and then join them in each direction."""
    words = chunks = 0
    for batch in in_batches(lines, _LINES_AT_ONCE):
        for direction, tokens in zip(DIRECTIONS, tokenize_both_ways(tokenizer, batch), strict=True):
            save_tokens([tokens], space.scratch, f"{direction}-{chunks}")
        words += sum(map(len, batch))
        chunks += 1
    for direction in DIRECTIONS:
        in_order = _chunks_in_order(space.scratch, direction, chunks)
        token_count = save_tokens(in_order, space.output, f"{direction}-{split}")
    return {"split": split, "words": words, "tokens": token_count}


def _chunks_in_order(folder: Path, direction: str, chunks: int) -> Iterator[Tokens]:
    numbers = range(chunks) if direction == "original" else reversed(range(chunks))
    for place, number in enumerate(numbers):
        tokens = load_tokens(folder, f"{direction}-{number}")
        # A chunk starts with the separator that already ends the chunk before it.
        yield tokens if place == 0 else tokens[1:]
