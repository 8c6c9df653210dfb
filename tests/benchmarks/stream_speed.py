"""Token batches at the paper's size, against plain Python that does the same work.

    python tests/benchmarks/stream_speed.py [--billion]

The stored shapes are the Penn sample's, repeated to fill eight shards on disk. Ours maps, checks
and shuffles those; the plain version has its shapes in memory already. Both run as a job would,
and take the best of three rounds.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from treebias.api import read_treebank
from treebias.core.shapes import Shapes
from treebias.data.shards import SHARD_TOKENS, Shards
from treebias.engine.jobs.local import in_worker
from treebias.pretraining.encodings import ENCODINGS
from treebias.pretraining.structure import Structure

BATCH, CONTEXT, IDS = 512, 512, 500


def plain_stored(shapes, distinct):
    tokens = []
    while len(tokens) < BATCH * CONTEXT:
        shape = random.choice(shapes)
        ids = (random.sample if distinct else random.choices)(
            range(IDS), k=max(shape, default=0) + 1
        )
        tokens += [ids[symbol] for symbol in shape]
    return np.array(tokens[: BATCH * CONTEXT]).reshape(BATCH, CONTEXT)


def plain_nested():
    tokens = []
    for _ in range(BATCH):
        stack = []
        for _ in range(CONTEXT):
            if not stack or random.random() < 0.49:
                stack.append(random.randrange(IDS))
                tokens.append(stack[-1])
            else:
                tokens.append(stack.pop())
    return np.array(tokens).reshape(BATCH, CONTEXT)


def rate(batches, steps):
    began = time.perf_counter()
    for step in range(steps):
        batches(step)
    return steps * BATCH * CONTEXT / (time.perf_counter() - began)


def compare(name, structure, plain, billion):
    stream = structure.batches(BATCH, CONTEXT, IDS, seed=0)
    stream(0)
    ours, theirs = np.max([(rate(stream, 128), rate(plain, 4)) for _ in range(3)], axis=0)
    print(
        f"{name}: {ours / 1e6:.0f}M tokens/s, plain {theirs / 1e6:.1f}M: {ours / theirs:.1f} times"
    )
    if billion:
        print(f"  a billion tokens: {1e9 / rate(stream, 10**9 // BATCH // CONTEXT):.1f} s")


def main(billion):
    compare("nested", Structure({}, "free", ENCODINGS["nested"]), lambda _: plain_nested(), billion)
    for name in ("constituency", "arc", "depth"):
        encoding = ENCODINGS[name]
        shapes = encoding.encode(read_treebank("ptb-sample", encoding.source))
        lists, distinct = [shape.tolist() for shape in shapes], encoding.ids == "distinct"
        shard = Shapes.joined([shapes] * (SHARD_TOKENS // shapes.tokens))
        with tempfile.TemporaryDirectory() as folder:
            structure = Structure({}, encoding.ids, Shards.write([shard] * 8, Path(folder)))
            compare(
                name, structure, lambda _, given=(lists, distinct): plain_stored(*given), billion
            )


if __name__ == "__main__":
    in_worker(main, "--billion" in sys.argv)
