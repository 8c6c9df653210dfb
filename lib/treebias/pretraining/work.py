"""What the jobs of Ju et al.'s grid do. Each loads its inputs, calls the core, and saves.

Planning a job should not wait for torch, so each function imports for itself what needs torch.
"""

import math
import shutil
from dataclasses import replace
from functools import partial
from typing import Any

from treebias.core.errors import DivergenceError
from treebias.core.sampling import spread
from treebias.core.settings import Architecture, Recipe
from treebias.core.shape_batches import growing, lengthening
from treebias.core.text import TextStream, Tokens, text_blocks, tokenize, train_tokenizer
from treebias.data.corpora.text import Text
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
from treebias.pretraining.learning_rates import best_rate, final_perplexities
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
    if given:
        tokenizer = borrow_tokenizer(given.path)
    else:
        tokenizer = train_tokenizer(text.paragraphs["train"], vocabulary)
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
    """Train a new model on shapes, and score it on held-out ones."""
    from treebias.core.decoder import new_model
    from treebias.data.models.saving import save_model
    from treebias.engine.training import train_in

    context, all_ids = architecture.context, vocabulary + len(structure.labels)
    structure.check_generator(context, vocabulary)
    in_use = growing(first_ids, vocabulary, recipe.steps)
    block_length = lengthening(first_context, context, recipe.steps)
    batches = structure.batches(recipe.batch, context, vocabulary, seed, in_use, block_length)
    validation = structure.held_out("validation", context, vocabulary, validation_tokens)

    model = new_model(architecture, all_ids, seed, initialisation=initialisation)
    options = {"seed": seed, "block_bytes": architecture.block_bytes(all_ids)}
    curve = train_in(space, model, batches, recipe, validation.loss, **options)
    save_model(model, structure_tokenizer(all_ids), space.output)

    test = structure.held_out("test", context, vocabulary)
    rows = [_loss_row(step, "validation", loss, validation.bound) for step, loss in curve.items()]
    rows.append(_loss_row(recipe.steps, "test", test.loss(model), test.bound))
    return {"structure": rows, "closing": test.closing(model)}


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
    from treebias.core.decoder import mean_loss, new_model, text_loss
    from treebias.core.transfer import transfer as transfer_weights
    from treebias.data.models.saving import load_decoder, save_model
    from treebias.engine.training import train_in
    from treebias.pretraining.probes import CopyingProbe

    context, text_folder = architecture.context, space.parent("text")
    tokenizer = load_tokenizer(text_folder)
    vocabulary = tokenizer.get_vocab_size()
    training_text = load_tokens(text_folder, "train", direction)
    validation_text = load_tokens(text_folder, "validation", direction)
    batches = TextStream(training_text, recipe.batch, context, seed, direction == "reversed", share)
    if epochs:
        recipe = replace(recipe, steps=math.ceil(epochs * batches.size / recipe.batch))
    validation = spread(text_blocks(validation_text, context), validation_tokens)
    probe = CopyingProbe(validation_text, context) if probes else None

    model = new_model(architecture, vocabulary, seed, initialisation=initialisation)
    if "pretrained" in space.job.parents:
        how = transfer if isinstance(transfer, str) else transfer.function
        model = transfer_weights(load_decoder(space.parent("pretrained")), model, seed, how)
    curve = train_in(
        space,
        model,
        batches,
        recipe,
        partial(mean_loss, blocks=validation),
        seed=seed,
        block_bytes=architecture.block_bytes(vocabulary),
        monitor=probe,
        attention_share=attention_share,
    )
    save_model(model, tokenizer, space.output)

    rows = [_perplexity_row(step, "validation", loss) for step, loss in curve.items()]
    if probes or direction:
        loss = text_loss(model, validation_text)
        rows.append(_perplexity_row(recipe.steps, "whole validation", loss))
    repeats: list[Row] = []
    if not direction:
        loss, repeats = _test_loss(model, load_tokens(text_folder, "test"))
        rows.append(_perplexity_row(recipe.steps, "test", loss))
    if probe:
        return {"perplexity": rows, "copying": probe.rows, "repeats": repeats}
    return {"perplexity": rows}


def finetune_at_best_rate(space: Workspace, recipe: Recipe, **settings: Any) -> Tables:
    """Finetune at the learning rate of the parent `trial` that did best on validation text."""
    parents = space.job.parents
    names = [name for name in parents if name.startswith("trial")]
    trial_at = {parents[name].settings["recipe"].rate: name for name in names}
    results = {rate: space.parent_tables(name) for rate, name in trial_at.items()}
    perplexities = final_perplexities(results, ["validation"])
    chosen = best_rate(perplexities)
    if chosen is None:
        raise DivergenceError(
            "Training diverged at every learning rate that was tried. Set a lower text_rate."
        )

    settings["recipe"] = replace(recipe, rate=chosen)
    if settings != parents[trial_at[chosen]].settings:
        tables = finetune(space, **settings)
    elif space.assisting:
        raise Assisted
    else:  # the trial was this very run
        shutil.copytree(space.parent(trial_at[chosen]), space.output, dirs_exist_ok=True)
        tables = results[chosen]
    rows: list[Row] = [
        {"rate": rate, "perplexity": perplexities.get(rate, ""), "chosen": int(rate == chosen)}
        for rate in trial_at
    ]
    return tables | {"rates": rows}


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
    from treebias.core.decoder import new_model
    from treebias.core.transfer import transfer
    from treebias.data.models.saving import load_decoder
    from treebias.engine.training import train_in

    batches = structure.batches(
        recipe.batch, architecture.context, vocabulary, seed, block_length=lambda step: block_length
    )
    held_out = structure.held_out("validation", block_length, vocabulary, _RELEARNING_TOKENS)

    all_ids = vocabulary + len(structure.labels)
    model = new_model(architecture, all_ids, seed, initialisation="large-embeddings")
    model = transfer(load_decoder(space.parent("model")), model, seed, "all-but-embeddings")
    options = {"seed": seed, "block_bytes": architecture.block_bytes(all_ids)}
    train_in(space, model, batches, recipe, held_out.loss, **options)

    apart = [row for row in held_out.closing(model) if row["distance"] != 1]
    tokens = sum(row["tokens"] for row in apart)
    correct = sum(row["correct"] for row in apart)
    return {"relearning": [{"tokens": tokens, "correct": correct}]}


def _test_loss(model: Any, tokens: Tokens) -> tuple[float, list[Row]]:
    """Give the mean loss on a text, and the rows of the table `repeats`, from one pass over it."""
    from treebias.pretraining.probes import loss_by_kind

    kinds = loss_by_kind(model, tokens)
    loss = sum(kind.total for kind in kinds) / sum(kind.tokens for kind in kinds)
    rows: list[Row] = [
        {"kind": kind, "tokens": count, "loss": round(total / count, 6)}
        for kind, count, total in kinds
        if count
    ]
    return loss, rows


def _loss_row(step: int, split: str, loss: float, bound: float) -> Row:
    return {"step": step, "split": split, "loss": round(loss, 6), "bound": round(bound, 6)}


def _perplexity_row(step: int, split: str, loss: float) -> Row:
    return {"step": step, "split": split, "perplexity": round(math.exp(loss), 4)}
