"""What the jobs of Ju et al.'s grid do: tokenize the text, pretrain, and finetune."""

import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from treebias.corpora.text import Text
from treebias.errors import DivergenceError
from treebias.jobs.job import Row, Tables
from treebias.jobs.seeds import random_for
from treebias.jobs.workspace import Assisted, Workspace
from treebias.pretraining.probes import CopyingProbe, loss_by_kind
from treebias.pretraining.statistics import windows
from treebias.pretraining.structure import Structure, TokenStream, draw_ids, growing, lengthening
from treebias.pretraining.user_transfer import UserTransfer
from treebias.training import decoder
from treebias.training.decoder import mean_loss, predict
from treebias.training.loop import Objective, train_in
from treebias.training.model_source import TokenizerFile
from treebias.training.settings import Architecture, Recipe
from treebias.training.text import (
    TextStream,
    borrow_tokenizer,
    load_tokenizer,
    load_tokens,
    save_tokenizer,
    save_tokens,
    spread,
    structure_tokenizer,
    text_blocks,
    tokenize,
    train_tokenizer,
)
from treebias.training.transfer import transfer as transfer_weights

_RELEARNING_TOKENS = 8192  # of held-out shapes


class HeldOut:
    """One split's shapes in blocks, with ids that are the same for every model and seed.

    With `tokens`, only an evenly spaced sample of that size.
    """

    def __init__(
        self,
        structure: Structure,
        split: str,
        context: int,
        vocabulary: int,
        tokens: int | None = None,
    ) -> None:
        shapes = structure.splits[split]
        seen = windows(shapes, context, vocabulary, structure.ids)
        ids = draw_ids(shapes, random_for(0, f"{split} ids"), vocabulary, structure.ids)
        blocks = ids[: seen.distance.size].reshape(seen.distance.shape)
        tokens = tokens or blocks.size
        self.blocks = spread(blocks, tokens)
        self.distance = spread(seen.distance, tokens)[:, 1:]
        # What a model would still lose if it knew the shape: only the ids of new symbols.
        self.bound = float(spread(seen.surprise, tokens)[:, 1:].mean())

    def loss(self, model: Any) -> float:
        return mean_loss(model, self.blocks)

    def closing(self, model: Any) -> list[Row]:
        """Counts of the closing tokens whose opening one is in the block.

        A row covers distances from `distance` to just below twice that. `correct` counts the
        model's best guess, and `copied` the guess that the last token repeats.
        """
        guesses = [logits.argmax(-1).cpu().numpy() for _, logits in predict(model, self.blocks)]
        correct = np.concatenate(guesses) == self.blocks[:, 1:]
        copied = self.blocks[:, :-1] == self.blocks[:, 1:]
        rows: list[Row] = []
        for low in (2**power for power in range(int(self.distance.max()).bit_length())):
            chosen = (low <= self.distance) & (self.distance < 2 * low)
            if chosen.any():
                counts = {"tokens": chosen, "correct": correct[chosen], "copied": copied[chosen]}
                rows.append({"distance": low, **{k: int(v.sum()) for k, v in counts.items()}})
        return rows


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
    curriculum: float = 0.0,
    first_ids: int = 0,
    first_context: int = 0,
) -> Tables:
    context = architecture.context
    structure.check_generator(context, vocabulary)
    every = vocabulary + len(structure.labels)
    model = decoder.new_model(architecture, every, seed, initialisation=initialisation)
    in_use = growing(first_ids, vocabulary, recipe.steps)
    length = lengthening(first_context, context, recipe.steps)
    batches = TokenStream(structure, recipe.batch, context, vocabulary, seed, in_use, length)
    validation = HeldOut(structure, "validation", context, vocabulary, validation_tokens)
    size = architecture.block_bytes(every)
    goal = FarPairsFirst(batches.far_closing, curriculum * recipe.steps) if curriculum else None
    curve = train_in(space, model, batches, recipe, size, validation.loss, seed, objective=goal)
    decoder.save_model(model, structure_tokenizer(every), space.output)

    test = HeldOut(structure, "test", context, vocabulary)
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
        model = transfer_weights(decoder.load_model(space.parent("pretrained")), model, seed, how)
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
    curve = train_in(space, model, batches, recipe, size, validate, seed, **options)
    decoder.save_model(model, tokenizer, space.output)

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
    parent = decoder.load_model(space.parent("model"))
    model = transfer_weights(parent, model, seed, "all-but-embeddings")
    sizes = recipe.batch, architecture.context, vocabulary
    batches = TokenStream(structure, *sizes, seed, block_length=lambda step: block_length)
    held_out = HeldOut(structure, "validation", block_length, vocabulary, _RELEARNING_TOKENS)
    size = architecture.block_bytes(every)
    train_in(space, model, batches, recipe, size, held_out.loss, seed)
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


class FarPairsFirst(Objective):
    """GPT-2's, with a curriculum: at first, a token that closes a far pair counts fifty times.

    That lasts for half of `steps`. The extra weight then fades, and after `steps` it is gone.
    """

    def __init__(self, closing: Callable[[int], NDArray[np.bool_]], steps: float) -> None:
        self.closing, self.steps = closing, steps

    def begin(self, block: Tensor, step: int) -> None:
        extra = 50 ** min(1, max(0, 2 * (1 - step / self.steps)))
        closing = torch.from_numpy(self.closing(step)[:, 1:]).to(block.device)
        weights = torch.where(closing, float(extra), 1.0)
        self.weights = weights / weights.mean()

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        logits = model(input_ids=block[rows, :-1], use_cache=False).logits
        losses = cross_entropy(logits.flatten(0, 1), block[rows, 1:].flatten(), reduction="none")
        return (losses * self.weights[rows].flatten()).mean()
