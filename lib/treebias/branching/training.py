"""Training one of Li et al.'s three language models, on the language L or on its reversal L′."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from treebias.branching.gold import TOKENS_REVERSED
from treebias.core import decoder
from treebias.core.bert import Bert, MaskedTokens, masked_loss
from treebias.core.decoder import mean_loss
from treebias.core.loop import Objective
from treebias.core.lstm import CarriedState, Lstm, carried_loss, in_turn
from treebias.core.ngram import KneserNey
from treebias.core.settings import AnyRecipe
from treebias.core.text import MASK, TextStream, Tokens, text_blocks
from treebias.data.models.saving import save_model
from treebias.data.models.tokenizers import load_tokenizer
from treebias.data.token_files import in_chunks, load_tokens
from treebias.engine.jobs.job import Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.training import train_in


def new_model(model: str, architecture: Any, tokenizer: Tokenizer, seed: int) -> Any:
    """Initialise a `bert`, an `lstm` or a `gpt2`."""
    vocabulary = tokenizer.get_vocab_size()
    if model == "bert":
        return Bert(architecture, vocabulary, seed)
    if model == "lstm":
        return Lstm(architecture, vocabulary, seed)
    return decoder.new_model(architecture, vocabulary, seed, scale_by_layer=False)


def train_on_corpus(
    space: Workspace,
    model: str,
    architecture: Any,
    recipe: AnyRecipe,
    direction: str,
    seed: int,
    masking: float = 0.15,
) -> Tables:
    """Train and save a model, and give its validation curve beside two n-gram baselines."""
    corpus, context = space.parent("corpus"), architecture.context
    tokenizer = load_tokenizer(corpus)
    vocabulary = tokenizer.get_vocab_size()
    network = new_model(model, architecture, tokenizer, seed)
    train, validation = (_tokens(corpus, direction, split) for split in ("train", "validation"))

    # The LSTM carries its state over several steps, so its blocks are that many times as long.
    carry = architecture.carry if model == "lstm" else 1
    is_reversed = direction != "original"
    stream = TextStream(train, recipe.batch, context * carry, seed=seed, from_end=is_reversed)
    batches: Callable[[int], Any] = stream
    objective: Objective
    if model == "bert":
        mask = tokenizer.get_vocab()[MASK]
        objective = MaskedTokens(mask, vocabulary, masking)
        validate = partial(masked_loss, tokens=validation, context=context, mask=mask)
    elif model == "lstm":
        batches = in_turn(stream, context)
        objective = CarriedState(carry)
        validate = partial(carried_loss, tokens=validation)
    else:
        objective = Objective()
        validate = partial(mean_loss, blocks=text_blocks(validation, context))
    curve = train_in(
        space,
        network,
        batches,
        recipe,
        validate,
        seed=seed,
        block_bytes=architecture.block_bytes(vocabulary),
        objective=objective,
        keep_best=True,
    )
    save_model(network, tokenizer, space.output)

    # The bigram reads the very blocks that the model has read.
    blocks_read = stream.first(math.ceil(recipe.steps / carry) * recipe.batch)
    bigram = KneserNey(blocks_read, vocabulary, 2).perplexity(validation[None])
    unigram = _unigram_perplexity(train, validation, vocabulary)
    baselines = {"unigram": round(unigram, 4), "bigram": round(bigram, 4)}
    return {
        "curves": [
            {"step": step, "perplexity": round(math.exp(loss), 4), **baselines}
            for step, loss in curve.items()
        ]
    }


def _tokens(corpus: Path, direction: str, split: str) -> Tokens:
    if direction == TOKENS_REVERSED:
        return np.ascontiguousarray(load_tokens(corpus, f"original-{split}")[::-1])
    return load_tokens(corpus, f"{direction}-{split}")


def _unigram_perplexity(train: Tokens, validation: Tokens, vocabulary: int) -> float:
    counts = np.ones(vocabulary, np.int64)  # add-one smoothing
    for chunk in in_chunks(train):
        counts += np.bincount(chunk, minlength=vocabulary)
    return math.exp(-np.log(counts / counts.sum())[validation].mean())
