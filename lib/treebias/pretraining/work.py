"""What the jobs of Ju et al.'s grid do: tokenize the text, pretrain, and finetune."""

import math
import shutil
from dataclasses import replace
from functools import partial
from typing import Any

from treebias.core import decoder
from treebias.core.decoder import mean_loss
from treebias.core.errors import DivergenceError
from treebias.core.sampling import spread
from treebias.core.settings import Architecture, Recipe
from treebias.core.shape_batches import (
    growing,
    lengthening,
)
from treebias.core.text import TextStream, text_blocks, tokenize, train_tokenizer
from treebias.core.transfer import transfer as transfer_weights
from treebias.data.corpora.text import Text
from treebias.data.models.saving import load_decoder, save_model
from treebias.data.models.source import TokenizerFile
from treebias.data.models.tokenizers import (
    borrow_tokenizer,
    load_tokenizer,
    save_tokenizer,
    structure_tokenizer,
)
from treebias.data.token_files import load_tokens, save_tokens
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Assisted, Workspace
from treebias.engine.training import train_in
from treebias.pretraining.probes import CopyingProbe, loss_by_kind
from treebias.pretraining.structure import Structure
from treebias.pretraining.user_transfer import UserTransfer

_RELEARNING_TOKENS = 8192  # of held-out shapes


def prepare_text(
    space: Workspace,
    text: Text,
    vocabulary: int = 0,
    given: TokenizerFile | None = None,
    separated: bool = True,
) -> Tables:
    """Tokenize every split, with the `given` tokenizer or one learned from the training text."""
    learn = partial(train_tokenizer, text.paragraphs["train"], vocabulary)
    tokenizer = borrow_tokenizer(given.path) if given else learn()
    save_tokenizer(tokenizer, space.output)
    rows: list[Row] = []
    for split, paragraphs in text.paragraphs.items():
        tokens = save_tokens(tokenize(tokenizer, paragraphs, separated), space.output, split)
        rows.append({"split": split, "words": text.words(split), "tokens": tokens})
    return {"text": rows}


def pretrain(
    space: Workspace,
    structure: Structure,
    architecture: Architecture,
    recipe: Recipe,
    vocabulary: int,
    validation_tokens: int,
    seed: int,
    initialisation: str = "gpt2",
    first_ids: int = 0,
    first_context: int = 0,
) -> Tables:
    context = architecture.context
    structure.check_generator(context, vocabulary)
    every = vocabulary + len(structure.labels)
    model = decoder.new_model(architecture, every, seed, initialisation=initialisation)
    in_use = growing(first_ids, vocabulary, recipe.steps)
    length = lengthening(first_context, context, recipe.steps)
    batches = structure.batches(recipe.batch, context, vocabulary, seed, in_use, length)
    validation = structure.held_out("validation", context, vocabulary, validation_tokens)
    size = architecture.block_bytes(every)
    curve = train_in(space, model, batches, recipe, validation.loss, seed=seed, block_bytes=size)
    save_model(model, structure_tokenizer(every), space.output)

    test = structure.held_out("test", context, vocabulary)
    scores = [(step, "validation", loss, validation.bound) for step, loss in curve.items()]
    scores.append((recipe.steps, "test", test.loss(model), test.bound))
    return {
        "structure": [
            {"step": step, "split": split, "loss": round(loss, 6), "bound": round(bound, 6)}
            for step, split, loss, bound in scores
        ],
        "closing": test.closing(model),
    }


def finetune(
    space: Workspace,
    architecture: Architecture,
    recipe: Recipe,
    validation_tokens: int,
    seed: int,
    initialisation: str = "gpt2",
    epochs: int = 0,
    transfer: str | UserTransfer = "all",
    share: float = 1.0,
    attention_share: float = 1.0,
    probes: bool = False,
    direction: str = "",
) -> Tables:
    """Train on text, from the parent `pretrained` if there is one and else from scratch.

    `epochs` take the place of the recipe's steps. With a `direction`, the text is Li et al.'s
    corpus, which has no test split: the last score is then on all its validation sentences.
    `probes` adds that score too, and the tables `copying` and `repeats`. It changes no weight.
    """
    context, text = architecture.context, space.parent("text")
    tokenizer = load_tokenizer(text)
    vocabulary = tokenizer.get_vocab_size()
    model = decoder.new_model(architecture, vocabulary, seed, initialisation=initialisation)
    if "pretrained" in space.job.parents:
        how = transfer if isinstance(transfer, str) else transfer.function
        model = transfer_weights(load_decoder(space.parent("pretrained")), model, seed, how)
    tokens = partial(load_tokens, text, direction=direction)
    batches = TextStream(
        tokens("train"), recipe.batch, context, seed, direction == "reversed", share
    )
    if epochs:
        recipe = replace(recipe, steps=math.ceil(epochs * batches.size / recipe.batch))
    validation = spread(text_blocks(tokens("validation"), context), validation_tokens)
    size, validate = architecture.block_bytes(vocabulary), partial(mean_loss, blocks=validation)
    probe = CopyingProbe(tokens("validation"), context) if probes else None
    options = {"monitor": probe, "attention_share": attention_share}
    curve = train_in(
        space, model, batches, recipe, validate, seed=seed, block_bytes=size, **options
    )
    save_model(model, tokenizer, space.output)

    scores = [(step, "validation", loss) for step, loss in curve.items()]
    if probes or direction:
        whole = decoder.text_loss(model, tokens("validation"))
        scores.append((recipe.steps, "whole validation", whole))
    kinds = [] if direction else loss_by_kind(model, tokens("test"))
    if kinds:
        test_loss = sum(kind.total for kind in kinds) / sum(kind.tokens for kind in kinds)
        scores.append((recipe.steps, "test", test_loss))
    tables: Tables = {
        "perplexity": [
            {"step": step, "split": split, "perplexity": round(math.exp(loss), 4)}
            for step, split, loss in scores
        ]
    }
    if probe:
        tables["copying"] = probe.rows
        tables["repeats"] = [
            {"kind": kind, "tokens": count, "loss": round(total / count, 6)}
            for kind, count, total in kinds
            if count
        ]
    return tables


def relearn(
    space: Workspace,
    structure: Structure,
    architecture: Architecture,
    recipe: Recipe,
    vocabulary: int,
    block_length: int,
    seed: int,
) -> Tables:
    """Train the parent `model` briefly on brackets, starting with new embeddings.

    The one row counts the held-out closing brackets that do not directly follow their opening one.
    """
    every = vocabulary + len(structure.labels)
    model = decoder.new_model(architecture, every, seed, initialisation="large-embeddings")
    parent = load_decoder(space.parent("model"))
    model = transfer_weights(parent, model, seed, "all-but-embeddings")
    sizes = recipe.batch, architecture.context, vocabulary
    batches = structure.batches(*sizes, seed, block_length=lambda step: block_length)
    held_out = structure.held_out("validation", block_length, vocabulary, _RELEARNING_TOKENS)
    size = architecture.block_bytes(every)
    train_in(space, model, batches, recipe, held_out.loss, seed=seed, block_bytes=size)
    apart = [row for row in held_out.closing(model) if row["distance"] != 1]
    counts = {name: sum(int(row[name]) for row in apart) for name in ("tokens", "correct")}
    return {"relearning": [{**counts}]}


def finetune_at_best_rate(space: Workspace, recipe: Recipe, **settings: Any) -> Tables:
    """`finetune`, at the rate of the parent `trial` that ended best on the validation text."""
    trials = {name: job for name, job in space.job.parents.items() if name.startswith("trial")}
    tables = {name: space.parent_tables(name) for name in trials}
    ends = {  # a later row takes the place of an earlier one
        name: float(row["perplexity"])
        for name, own in tables.items()
        for row in own.get("perplexity", [])
        if row["split"] == "validation"
    }
    if not ends:
        raise DivergenceError("training diverged at every rate that was tried; lower text_rate")
    best = min(ends, key=ends.__getitem__)
    rates = {name: job.settings["recipe"].rate for name, job in trials.items()}
    settings["recipe"] = replace(recipe, rate=rates[best])
    if settings != trials[best].settings:
        result = finetune(space, **settings)
    elif space.assisting:
        raise Assisted
    else:  # the trial was this very run
        shutil.copytree(space.parent(best), space.output, dirs_exist_ok=True)
        result = tables[best]
    rows: list[Row] = [
        {"rate": rates[name], "perplexity": ends.get(name, ""), "chosen": int(name == best)}
        for name in trials
    ]
    return result | {"rates": rows}
