"""Short measurements of this machine, for estimates. Each is meant to run in a worker process."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from treebias.parsing.corpus import WORDS_PER_SECOND
from treebias.study.scales import Scale
from treebias.training.settings import LAPTOP_OPERATIONS

_SECONDS = 3.0
_CPU_OPERATIONS = 4e9  # in one step
_SENTENCE = "When the last ferry had left the harbor, the town council voted to build a new bridge."


def training_pace(scale: Scale) -> tuple[float, str]:
    """How many laptop cores one worker is worth in real steps of the scale's GPT-2; its device."""
    from treebias.training.devices import blocks_at_once
    from treebias.training.gpt2 import new_model
    from treebias.training.hub import best_device
    from treebias.training.loop import train

    device, vocabulary = best_device(), min(2048, scale.text_vocabulary)
    size = replace(scale.architecture, layers=min(2, scale.layers))
    batch = min(
        scale.text_batch, blocks_at_once(device, scale.architecture.block_bytes(vocabulary))
    )
    if device.type == "cpu":  # where one block of a large model can take a minute
        tokens = max(32, int(_CPU_OPERATIONS / size.operations_per_token(vocabulary)))
        size = replace(size, context=min(size.context, tokens))
        batch = min(batch, tokens // size.context)
    block = np.random.default_rng(0).integers(vocabulary, size=(batch, size.context))
    recipe, ends = replace(scale.finetuning, steps=10**6, batch=batch, rate=1e-4), []

    def stop_in_time(_: float) -> None:
        ends.append(time.perf_counter())
        if ends[-1] - ends[0] > _SECONDS:
            raise TimeoutError

    with suppress(TimeoutError):
        model = new_model(size, vocabulary, 0)
        train(model, lambda _: block, recipe, lambda _: 0.0, seed=0, progress=stop_in_time)
    operations = block.size * size.operations_per_token(vocabulary) / np.median(np.diff(ends))
    return float(operations / LAPTOP_OPERATIONS), device.type


def parsing_pace(folder: Path | None) -> float:
    """The same for Stanza's models in `folder`."""
    from treebias.parsing.models import find_models
    from treebias.parsing.parser import MAX_WORDS, load_parser

    models, text = find_models(folder), [_SENTENCE] * 50
    parser = load_parser(models.folder, models.digest)
    list(parser.parse(text[:1], MAX_WORDS, False, Counter()))
    began = time.perf_counter()
    list(parser.parse(text, MAX_WORDS, False, Counter()))
    return len(" ".join(text).split()) / (time.perf_counter() - began) / WORDS_PER_SECOND
