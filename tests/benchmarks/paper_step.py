"""One update at the `paper` scale on a GPU, beside that GPU's matrix-multiply rate.

python tests/benchmarks/paper_step.py [SCALE]
"""

import sys
import time
from dataclasses import replace

import numpy as np
import torch
from training_speed import TYPES, matrix_multiply_rate

from treebias.core.decoder import new_model
from treebias.core.loop import train
from treebias.cost.estimate import operations_per_token
from treebias.engine.devices import best_device
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid


def seconds_a_step(size, recipe, vocabulary):
    ends, block = (
        [],
        np.random.default_rng(0).integers(vocabulary, size=(recipe.batch, size.context)),
    )
    train(
        new_model(size, vocabulary, seed=0).to(best_device()),
        lambda step: block,
        replace(recipe, steps=12),
        lambda model: 0.0,
        seed=0,
        block_bytes=size.block_bytes(vocabulary),
        progress=lambda *_: ends.append(time.perf_counter()),
    )
    return np.median(np.diff(ends))


if __name__ == "__main__":
    grid, device = Grid(scale := get_scale([*sys.argv[1:], "paper"][0])), best_device()
    peak = matrix_multiply_rate(device, TYPES[scale.precision])
    print(torch.cuda.get_device_name() if device.type == "cuda" else device.type, scale.precision)
    for stage, vocabulary in (
        ("pretraining", scale.structure_vocabulary),
        ("finetuning", scale.text_vocabulary),
    ):
        size, recipe = grid.architecture, getattr(grid, stage)
        rate = recipe.batch * size.context / (step := seconds_a_step(size, recipe, vocabulary))
        share = rate * operations_per_token(size, size.weights(vocabulary)) / peak
        print(f"{stage}: {step:.2f} s a step, {rate:,.0f} tokens/s, {share:.0%} of matmul")
