"""Did pretraining teach the structure? Loss beside its bound, and closing tokens by distance."""

from typing import Any

import numpy as np

from treebias.encoding.statistics import windows
from treebias.encoding.stream import Structure, draw_ids
from treebias.evaluation.predictions import mean_loss, predict, spread
from treebias.jobs.job import Row
from treebias.jobs.seeds import random_for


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
