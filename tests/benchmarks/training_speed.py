"""How fast the training loop runs on this machine's device, in each precision.

    python tests/benchmarks/training_speed.py [--gpt2-small]

Rates are given as a share of the same device's matrix-multiply rate, measured in the same run.
"""

import sys
import time
from dataclasses import replace

import torch

from treebias.encoding import ENCODINGS, Structure, TokenStream
from treebias.experiments.scales import get_scale
from treebias.training.gpt2 import new_model
from treebias.training.loop import train

GPT2_SMALL = {"layers": 12, "width": 768, "heads": 12, "context": 512, "structure_batch": 64}
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
WARM_UP = 10


def matrix_multiply_rate(device, dtype):
    n = 1024 if device.type == "cpu" else 8192
    matrix = torch.randn(n, n, device=device, dtype=dtype)
    times = []
    for _ in range(10):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - began)
    return 2 * n**3 / min(times)


def measure(scale):
    recipe = replace(scale.pretraining, steps=WARM_UP + 40, rate=6e-4)
    model = new_model(scale.architecture, scale.structure_vocabulary, seed=0)
    nested = Structure({}, distinct=False, generator=ENCODINGS["nested"])
    stream = TokenStream(nested, recipe.batch, scale.context, scale.structure_vocabulary, seed=0)
    ends = []
    train(model, stream, recipe, lambda _: 0.0, seed=0, progress=lambda _: ends.append(time.time()))
    rate = (len(ends) - WARM_UP) * recipe.batch * scale.context / (ends[-1] - ends[WARM_UP - 1])
    operations = rate * scale.architecture.operations_per_token(scale.structure_vocabulary)
    share = operations / matrix_multiply_rate(model.device, TYPES[scale.precision])
    print(f"{model.device.type} {scale.precision}: {rate:,.0f} tokens/s, {share:.0%} of matmul")


if __name__ == "__main__":
    size = GPT2_SMALL if "--gpt2-small" in sys.argv else {}
    for precision in TYPES if torch.cuda.is_available() else ["fp32"]:
        measure(get_scale("laptop", size | {"precision": precision}))
