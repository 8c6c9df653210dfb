"""How fast the training loop runs on this machine's device.

    python tests/benchmarks/training_speed.py [--workstation | --gpt2-small]

In one run: the share of a step that goes to feeding batches; the loop against transformers'
Trainer; and its share of the same device's matrix-multiply rate. Both train the scale's GPT-NeoX
under our Muon. With --gpt2-small, Trainer has its default GPT-2 and AdamW, at equal dropout.
The two take short turns, so that a slow spell hits both.

To see how a processor with AVX2 alone would do, set ATEN_CPU_CAPABILITY=avx2,
ONEDNN_MAX_CPU_ISA=AVX2, MKL_ENABLE_INSTRUCTIONS=AVX2 and OPENBLAS_CORETYPE=Haswell.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers

from treebias.core.decoder import new_model
from treebias.core.loop import train
from treebias.core.optimizers import new_optimizer
from treebias.core.settings import RotaryArchitecture
from treebias.core.text import TextStream
from treebias.cost.estimate import operations_per_token
from treebias.data.token_files import load_tokens, save_tokens
from treebias.engine.devices import best_device
from treebias.engine.jobs.local import in_worker
from treebias.engine.jobs.provenance import provenance
from treebias.presets.preset_values import PAPER_RECIPE
from treebias.presets.scales import get_scale
from treebias.pretraining.encodings import ENCODINGS
from treebias.pretraining.grid import Grid
from treebias.pretraining.structure import Structure

GPT2_SMALL = {"layers": 12, "width": 768, "heads": 12, "context": 512, "dropout": 0.1}
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def matrix_multiply_rate(device, dtype):
    n = 1024 if device.type == "cpu" else 8192
    matrix = torch.randn(n, n, device=device, dtype=dtype)
    times = []
    for _ in range(20):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - began)
    return 2 * n**3 / min(times)


def ours(size, recipe, vocabulary, batches):
    ends, model = [], new_model(size, vocabulary, seed=0).to(best_device())
    options = {"seed": 0, "progress": lambda *_: ends.append(time.perf_counter())}
    train(model, batches, recipe, lambda _: 0.0, **options)
    return np.median(np.diff(ends))


def trainers(size, recipe, vocabulary, batches, folder):
    ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            ends.append(time.perf_counter())

    config = transformers.GPT2Config(
        vocab_size=vocabulary,
        n_layer=size.layers,
        n_embd=size.width,
        n_head=size.heads,
        n_positions=size.context,
        **dict.fromkeys(("embd_pdrop", "attn_pdrop", "resid_pdrop"), size.dropout),
    )
    rows = [{"input_ids": r, "labels": r} for step in range(recipe.steps) for r in batches(step)]
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=recipe.steps,
        per_device_train_batch_size=recipe.batch,
        bf16=recipe.precision == "bf16",
        fp16=recipe.precision == "fp16",
        dataloader_pin_memory=torch.cuda.is_available(),
        save_strategy="no",
        disable_tqdm=True,
    )
    model, optimizer = transformers.GPT2LMHeadModel(config), None
    if isinstance(size, RotaryArchitecture):
        model = transformers.GPTNeoXForCausalLM(new_model(size, vocabulary, seed=0).config)
        optimizer = new_optimizer(model, recipe)
    trainer = transformers.Trainer(
        model, arguments, train_dataset=rows, callbacks=[Clock()], optimizers=(optimizer, None)
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    return np.median(np.diff(ends))


def feeding(batches):
    batches(0)
    began = time.perf_counter()
    for step in range(100):
        batches(step)
    return (time.perf_counter() - began) / 100


def measure(scale, steps, rounds):
    transformers.logging.set_verbosity_error()
    grid = Grid(scale)
    size, ids, pieces = grid.architecture, scale.structure_vocabulary, scale.text_vocabulary
    recipe, device = replace(grid.pretraining, steps=steps, rate=6e-4), best_device()

    structures = {
        "constituency": grid.structure("constituency"),
        "nested": Structure({}, "free", ENCODINGS["nested"]),
    }
    streams = {n: s.batches(recipe.batch, size.context, ids, 0) for n, s in structures.items()}
    with tempfile.TemporaryDirectory() as folder:
        save_tokens([np.random.default_rng(0).integers(pieces, size=10**7)], Path(folder), "text")
        text = TextStream(load_tokens(Path(folder), "text"), recipe.batch, size.context, 0)
        for stage, vocabulary, stage_streams in (
            ("pretraining", ids, streams),
            ("finetuning", pieces, {"text": text}),
        ):
            given = (size, recipe, vocabulary, next(iter(stage_streams.values())))
            turns = [(ours(*given), trainers(*given, folder)) for _ in range(rounds)]
            step, baseline = np.median(turns, axis=0)
            rate = recipe.batch * size.context / step
            peak = matrix_multiply_rate(device, TYPES[scale.precision])
            share = rate * operations_per_token(size, size.weights(vocabulary)) / peak
            fed = ", ".join(
                f"{name} {feeding(stream) / step:.2%}" for name, stream in stage_streams.items()
            )
            print(
                f"{stage}, {device.type} {scale.precision}: {rate:,.0f} tokens/s, "
                f"{baseline / step:.2f} times Trainer, "
                f"{share:.0%} of matmul; feeding {fed}",
                flush=True,
            )


if __name__ == "__main__":
    has_gpu, changes, steps, rounds = torch.cuda.is_available(), {}, 8, 15
    if "--gpt2-small" in sys.argv:
        changes, steps = (
            PAPER_RECIPE | GPT2_SMALL | {"structure_batch": 64 if has_gpu else 1},
            20 if has_gpu else 3,
        )
        rounds = 3 if has_gpu else 1
    print(provenance(0)["processor"], "with", torch.backends.cpu.get_cpu_capability(), flush=True)
    name = "workstation" if "--workstation" in sys.argv else "laptop"
    for precision in TYPES if has_gpu else ["fp32"]:
        in_worker(measure, get_scale(name, changes | {"precision": precision}), steps, rounds)
