"""The data for training one model in a notebook, step by step, as its two jobs would."""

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
    """This holds the batches that one arm and seed train on, and the data that score them."""

    def __init__(self, grid: Grid, arm: str, seed: int) -> None:
        scale, structure = grid.tuned(arm), grid.structure(arm)
        context, ids, steps = scale.context, scale.structure_vocabulary, scale.structure_steps
        in_use = growing(scale.structure_first_ids, ids, steps)
        block_length = lengthening(scale.structure_first_context, context, steps)
        batch = scale.structure_batch
        self.shape_batches = structure.batches(batch, context, ids, seed, in_use, block_length)
        validation_tokens = scale.validation_tokens
        self.held_out_shapes = structure.held_out("validation", context, ids, validation_tokens)
        self.transfer_rng = random_for(seed, "transfer")

        folder = output_of(grid.text_job)
        self.tokenizer = load_tokenizer(folder)
        self.tokens = {name: load_tokens(folder, name) for name in ("train", "validation", "test")}
        self.text_batches = TextStream(self.tokens["train"], scale.text_batch, context, seed)
        validation_blocks = text_blocks(self.tokens["validation"], context)
        self.held_out_text = spread(validation_blocks, validation_tokens)

    def text_loss(self, model: Any) -> float:
        return decoder.mean_loss(model, self.held_out_text)

    def test_perplexity(self, model: Any) -> float:
        return decoder.perplexity(model, self.tokens["test"])
