"""For training one model in a notebook, step by step, as its two jobs would."""

from typing import Any

from treebias.core import decoder
from treebias.core.sampling import random_for, spread
from treebias.core.shape_batches import growing, lengthening
from treebias.core.text import TextStream, text_blocks
from treebias.data.models.tokenizers import load_tokenizer
from treebias.data.token_files import load_tokens
from treebias.engine.jobs.scheduler import output_of
from treebias.pretraining.grid import Grid


class TrainingData:
    """The batches that one arm and seed train on, and the held-out data that score them."""

    def __init__(self, grid: Grid, arm: str, seed: int) -> None:
        scale, structure, folder = grid.tuned(arm), grid.structure(arm), output_of(grid.text_job)
        sizes = scale.context, scale.structure_vocabulary
        in_use = growing(scale.structure_first_ids, sizes[1], scale.structure_steps)
        length = lengthening(scale.structure_first_context, scale.context, scale.structure_steps)
        batch = scale.structure_batch
        self.shape_batches = structure.batches(batch, *sizes, seed, in_use, length)
        self.held_out_shapes = structure.held_out("validation", *sizes, scale.validation_tokens)
        self.transfer_rng = random_for(seed, "transfer")
        self.tokenizer = load_tokenizer(folder)
        self.tokens = {name: load_tokens(folder, name) for name in ("train", "validation", "test")}
        self.text_batches = TextStream(self.tokens["train"], scale.text_batch, scale.context, seed)
        blocks = text_blocks(self.tokens["validation"], scale.context)
        self.held_out_text = spread(blocks, scale.validation_tokens)

    def text_loss(self, model: Any) -> float:
        return decoder.mean_loss(model, self.held_out_text)

    def test_perplexity(self, model: Any) -> float:
        return decoder.perplexity(model, self.tokens["test"])
