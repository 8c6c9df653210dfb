"""The size of a model, and the recipe by which it is trained. This module does not import torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ACTIVATION_BYTES = 2e9  # what one forward pass may hold, where other programs share the memory

# Finetuning may start from these parts of a pretrained decoder, found by the names of its weights.
TRANSFERS = {
    "all": r".",
    "attention": r"\.(ln_1|attn|input_layernorm|attention)\.",
    "mlp": r"\.(ln_2|mlp|post_attention_layernorm)\.",
    "positions": r"\.wpe\.",
    "embeddings": r"\.(wte|embed_in)\.",
    "all-but-embeddings": r"^(?!.*\.(wte|embed_in)\.)",
    "shuffled": r".",  # the entries of each matrix are put in a random order
}

# Or a function makes each weight from its name, its pretrained value and its fresh one.
TransferFunction = Callable[[str, Any, Any], Any]


def function_name(function: Callable[..., Any]) -> str:
    """Name a user's function in tables and messages. A `partial` has the name of what it wraps."""
    inner = getattr(function, "func", function)
    return getattr(inner, "__name__", type(inner).__name__)


@dataclass(frozen=True)
class Architecture:
    """This is the size of a transformer with learned positions, which is GPT-2 or BERT."""

    layers: int
    width: int  # of a hidden state
    heads: int
    context: int  # the tokens in a block
    dropout: float

    def weights(self, vocabulary: int) -> int:
        """Count the weights in the matrices and the embeddings."""
        return 12 * self.layers * self.width**2 + vocabulary * self.width

    def block_bytes(self, vocabulary: int) -> int:
        """Estimate the most memory that the backward pass needs for one block, in float32."""
        per_layer = 20 * self.width + 3 * self.heads * self.context
        return 4 * self.context * (self.layers * per_layer + 4 * vocabulary)


@dataclass(frozen=True)
class RotaryArchitecture(Architecture):
    """This is the size of a transformer with rotary positions, which is GPT-NeoX or ModernBERT."""

    mlp: int  # the size of the MLP's hidden layer, as a multiple of the width

    def weights(self, vocabulary: int) -> int:
        return (4 + 2 * self.mlp) * self.layers * self.width**2 + vocabulary * self.width


@dataclass(frozen=True)
class LstmArchitecture:
    layers: int
    width: int  # of the tied embedding, and so of the last layer
    hidden: int  # the width of the other layers
    context: int  # the tokens that a gradient flows back through
    carry: int  # the steps over which the state is carried
    dropout: float  # multiplies all five of AWD-LSTM's dropout rates

    @property
    def layer_sizes(self) -> list[tuple[int, int]]:
        """List the width of each layer's input and output."""
        inner = [self.hidden] * (self.layers - 1)
        return list(zip([self.width, *inner], [*inner, self.width], strict=True))

    def weights(self, vocabulary: int) -> int:
        gates = sum(4 * output * (below + output) for below, output in self.layer_sizes)
        return gates + vocabulary * self.width

    def block_bytes(self, vocabulary: int) -> int:
        return 4 * self.context * (16 * self.layers * self.hidden + 4 * vocabulary)


@dataclass(frozen=True)
class Recipe:
    """Train with AdamW. The learning rate rises linearly to `rate`, and then falls to zero."""

    steps: int
    batch: int  # the blocks in one step
    rate: float
    warmup: float  # the share of the steps in which the learning rate rises
    beta2: float
    epsilon: float
    evaluations: int  # the points on the validation curve, after the one at step 0
    precision: str = "fp32"  # or bf16, or fp16
    beta1: float = 0.9
    decay: float = 0.1  # of the weights
    clip: float = 1.0  # the largest norm of the gradient

    def rate_at(self, step: int) -> float:
        """Give the learning rate of the update that follows `step` earlier ones."""
        warmup = round(self.warmup * self.steps)
        if step < warmup:
            return self.rate * (step + 1) / warmup
        return self.rate * (self.steps - step) / (self.steps - warmup)


@dataclass(frozen=True)
class MuonRecipe(Recipe):
    """Train the layers' matrices with Muon and the rest with AdamW, at the same learning rate."""

    momentum: float = 0.95


@dataclass(frozen=True)
class AveragingRecipe:
    """Train as Merity et al. do: with plain SGD, averaging the weights once validation stalls."""

    steps: int
    batch: int
    rate: float
    evaluations: int
    precision: str = "fp32"
    patience: int = 5  # in points on the validation curve
    decay: float = 1.2e-6
    clip: float = 0.25

    def rate_at(self, step: int) -> float:
        return self.rate


@dataclass(frozen=True)
class CosineRecipe:
    """Train as BabyLM does on GLUE: AdamW warms up for 6%, and a cosine then falls to a tenth."""

    steps: int
    batch: int
    rate: float
    evaluations: int
    precision: str = "fp32"
    decay: float = 0.01  # on every weight, biases included
    clip: float = math.inf

    def rate_at(self, step: int) -> float:
        warmup = int(0.06 * self.steps)
        if step < warmup:
            return self.rate * step / warmup
        angle = math.pi * (step - warmup) / (self.steps - warmup)
        return self.rate * (0.1 + 0.45 * (1 + math.cos(angle)))


AnyRecipe = Recipe | AveragingRecipe | CosineRecipe
RECIPES = {"adamw": Recipe, "muon": MuonRecipe}


def evaluation_steps(recipe: AnyRecipe) -> set[int]:
    """Give the steps after which the model is validated, from step 0 to the last."""
    return {recipe.steps * i // recipe.evaluations for i in range(recipe.evaluations + 1)}
