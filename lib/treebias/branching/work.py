"""The work of preparing Li et al.'s corpus, and of training their models on it."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from treebias.branching.grid import DIRECTIONS
from treebias.core import decoder
from treebias.core.bert import Bert, MaskedTokens, masked_loss
from treebias.core.decoder import mean_loss
from treebias.core.loop import Objective
from treebias.core.lstm import CarriedState, Lstm, carried_loss, in_turn
from treebias.core.ngram import KneserNey
from treebias.core.sampling import in_batches
from treebias.core.settings import AnyRecipe
from treebias.core.text import (
    MASK,
    TextStream,
    text_blocks,
    tokenize_both_ways,
    train_tokenizer,
    train_wordpiece,
)
from treebias.data.corpora.splits import Part
from treebias.data.corpora.text import Text
from treebias.data.corpora.unseen import without_sentences
from treebias.data.corpora.words import Sentences, split_words
from treebias.data.models.saving import save_model
from treebias.data.models.tokenizers import load_tokenizer, save_tokenizer
from treebias.data.token_files import in_chunks, load_tokens, save_tokens
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.lines import read_lines
from treebias.engine.training import train_in

_LINES_AT_ONCE = 16_384


def prepare_corpus(
    space: Workspace, text: Text, sentences: Sentences, kind: str, vocabulary: int
) -> Tables:
    """The text and the treebank's training sentences; its validation sentences stand apart."""
    held_out = [*sentences.splits["validation"], *sentences.splits["test"]]
    lines = space.scratch / "lines.txt"  # splitting into words is slow, so it is done once
    paragraphs = (tuple(split_words(paragraph)) for paragraph in text.paragraphs["train"])
    with lines.open("w", encoding="utf-8") as file:
        for line in without_sentences(held_out, chain(paragraphs, sentences.splits["train"])):
            print(json.dumps(line), file=file)

    learn = train_wordpiece if kind == "bert" else partial(train_tokenizer, space_first=True)
    tokenizer = learn(Part(lambda files: map(" ".join, _words(files)), [lines]), vocabulary)
    save_tokenizer(tokenizer, space.output)
    splits = {"train": _words([lines]), "validation": sentences.splits["validation"]}
    return {"corpus": [_save_both_ways(space, tokenizer, *split) for split in splits.items()]}


def _words(files: Sequence[Path]) -> Iterator[list[str]]:
    return (json.loads(line) for file in files for _, line in read_lines(file))


def _save_both_ways(
    space: Workspace, tokenizer: Tokenizer, split: str, lines: Iterable[Sequence[str]]
) -> Row:
    words = chunks = 0
    for batch in in_batches(lines, _LINES_AT_ONCE):
        for direction, tokens in zip(DIRECTIONS, tokenize_both_ways(tokenizer, batch), strict=True):
            save_tokens([tokens], space.scratch, f"{direction}-{chunks}")
        words, chunks = words + sum(map(len, batch)), chunks + 1
    for direction, order in zip(DIRECTIONS, (range(chunks), range(chunks)[::-1]), strict=True):
        # A chunk starts with the separator that ends the one before.
        own = (load_tokens(space.scratch, f"{direction}-{n}")[int(n != order[0]) :] for n in order)
        count = save_tokens(own, space.output, f"{direction}-{split}")
    return {"split": split, "words": words, "tokens": count}


def train_model(
    space: Workspace,
    model: str,
    architecture: Any,
    recipe: AnyRecipe,
    direction: str,
    seed: int,
    masking: float = 0.15,
) -> Tables:
    corpus, context = space.parent("corpus"), architecture.context
    tokenizer = load_tokenizer(corpus)
    vocabulary = tokenizer.get_vocab_size()
    network = new_model(model, architecture, tokenizer, seed)
    train, validation = (load_tokens(corpus, f"{direction}-{s}") for s in ("train", "validation"))
    stream = partial(TextStream, train, recipe.batch, seed=seed, from_end=direction == "reversed")

    carry = architecture.carry if model == "lstm" else 1
    batches: Any = (text := stream(context * carry))
    objective, validate = Objective(), partial(mean_loss, blocks=text_blocks(validation, context))
    if model == "bert":
        mask = tokenizer.get_vocab()[MASK]
        objective = MaskedTokens(mask, vocabulary, masking)
        validate = partial(masked_loss, tokens=validation, context=context, mask=mask)
    elif model == "lstm":
        batches, objective = in_turn(text, context), CarriedState(carry)
        validate = partial(carried_loss, tokens=validation)
    size = architecture.block_bytes(vocabulary)
    curve = train_in(
        space,
        network,
        batches,
        recipe,
        validate,
        seed=seed,
        block_bytes=size,
        objective=objective,
        keep_best=True,
    )
    save_model(network, tokenizer, space.output)

    counts = np.ones(vocabulary, np.int64)
    for chunk in in_chunks(train):
        counts += np.bincount(chunk, minlength=vocabulary)
    unigram = math.exp(-np.log(counts / counts.sum())[validation].mean())
    read = text.first(math.ceil(recipe.steps / carry) * recipe.batch)
    bigram = KneserNey(read, vocabulary, 2).perplexity(validation[None])
    yardsticks = {"unigram": round(unigram, 4), "bigram": round(bigram, 4)}
    return {
        "curves": [
            {"step": step, "perplexity": round(math.exp(loss), 4), **yardsticks}
            for step, loss in curve.items()
        ]
    }


def new_model(model: str, architecture: Any, tokenizer: Tokenizer, seed: int) -> Any:
    build = {"bert": Bert, "lstm": Lstm, "gpt2": partial(decoder.new_model, scale_by_layer=False)}
    return build[model](architecture, tokenizer.get_vocab_size(), seed)  # type: ignore[operator]
