"""The work of training Li et al.'s language models, as it runs in worker processes."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from treebias.corpora.text import Text
from treebias.corpora.words import Sentences, split_words, without
from treebias.evaluation.perplexity import carried_loss, masked_loss, text_blocks
from treebias.evaluation.predictions import mean_loss
from treebias.experiments.language_models import DIRECTIONS
from treebias.experiments.work import load_tokens, train_in
from treebias.jobs.job import Row, Tables
from treebias.jobs.workspace import Workspace
from treebias.training import gpt2
from treebias.training.batches import TextStream, in_turn
from treebias.training.bert import Bert
from treebias.training.lstm import Lstm
from treebias.training.objectives import CarriedState, MaskedTokens, Objective
from treebias.training.settings import AnyRecipe
from treebias.training.tokenizer import (
    MASK,
    load_tokenizer,
    save_tokenizer,
    tokenize_both_ways,
    train_tokenizer,
    train_wordpiece,
)


def prepare_corpus(
    space: Workspace, text: Text, sentences: Sentences, kind: str, vocabulary: int
) -> Tables:
    """The text and the treebank's training sentences; its validation sentences stand apart."""
    held_out = [*sentences.splits["validation"], *sentences.splits["test"]]
    paragraphs = (tuple(split_words(paragraph)) for paragraph in text.paragraphs["train"])
    train = without(held_out, [*paragraphs, *sentences.splits["train"]])
    learn = train_wordpiece if kind == "bert" else partial(train_tokenizer, space_first=True)
    tokenizer = learn([" ".join(line) for line in train], vocabulary)
    save_tokenizer(tokenizer, space.output)
    rows: list[Row] = []
    for split, lines in (("train", train), ("validation", sentences.splits["validation"])):
        for direction, tokens in zip(DIRECTIONS, tokenize_both_ways(tokenizer, lines), strict=True):
            np.save(space.output / f"{direction}-{split}.npy", tokens)
        rows.append({"split": split, "words": sum(map(len, lines)), "tokens": len(tokens)})
    return {"corpus": rows}


def train_model(
    space: Workspace, model: str, architecture: Any, recipe: AnyRecipe, direction: str, seed: int
) -> Tables:
    corpus, context = space.parent("corpus"), architecture.context
    tokenizer = load_tokenizer(corpus)
    network = new_model(model, architecture, tokenizer, seed)
    train, validation = (load_tokens(corpus, f"{direction}-{s}") for s in ("train", "validation"))
    stream = partial(TextStream, train, recipe.batch, seed=seed, from_end=direction == "reversed")

    batches: Any = stream(context)
    objective, validate = Objective(), partial(mean_loss, blocks=text_blocks(validation, context))
    if model == "bert":
        mask = tokenizer.get_vocab()[MASK]
        objective = MaskedTokens(mask, tokenizer.get_vocab_size())
        validate = partial(masked_loss, tokens=validation, context=context, mask=mask)
    elif model == "lstm":
        batches = in_turn(stream(context * architecture.carry), context)
        objective = CarriedState(architecture.carry)
        validate = partial(carried_loss, tokens=validation)
    curve = train_in(
        space, network, batches, recipe, validate, seed, objective=objective, keep_best=True
    )
    save_model(network, tokenizer, space.output)

    counts = np.bincount(train, minlength=tokenizer.get_vocab_size()) + 1
    unigram = math.exp(-np.log(counts / counts.sum())[validation].mean())
    return {
        "curves": [
            {"step": step, "perplexity": round(math.exp(loss), 4), "unigram": round(unigram, 4)}
            for step, loss in curve.items()
        ]
    }


def new_model(model: str, architecture: Any, tokenizer: Tokenizer, seed: int) -> Any:
    build = {"bert": Bert, "lstm": Lstm, "gpt2": partial(gpt2.new_model, scale_by_layer=False)}
    return build[model](architecture, tokenizer.get_vocab_size(), seed)  # type: ignore[operator]


def save_model(network: Any, tokenizer: Tokenizer, folder: Path) -> None:
    if isinstance(network, Bert | Lstm):
        network.save(tokenizer, folder)
    else:
        gpt2.save_model(network, tokenizer, folder)
