"""The settings of a model and of a training run. Importing them does not import torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ACTIVATION_BYTES = 2e9  # what one pass may hold, on a device whose memory others share
LSTM_FILE = "lstm.json"  # in a saved LSTM's folder, where a transformer has config.json

# The parts of a pretrained decoder that finetuning may start from, as patterns of weights' names.
TRANSFERS = {
    "all": r".",
    "attention": r"\.(ln_1|attn|input_layernorm|attention)\.",
    "mlp": r"\.(ln_2|mlp|post_attention_layernorm)\.",
    "positions": r"\.wpe\.",
    "embeddings": r"\.(wte|embed_in)\.",
    "all-but-embeddings": r"^(?!.*\.(wte|embed_in)\.)",
    "shuffled": r".",  # each matrix with its entries in a random order
}

# A user's own way: from a weight's name, its pretrained value and its fresh one, to its start.
TransferFunction = Callable[[str, Any, Any], Any]


def function_name(function: Callable[..., Any]) -> str:
    """Name a user's function in tables and messages. A `partial` has the name of what it wraps."""
    inner = getattr(function, "func", function)
    return getattr(inner, "__name__", type(inner).__name__)


@dataclass(frozen=True)
class Architecture:
    """Of a transformer: GPT-2 or BERT."""

    layers: int
    width: int
    heads: int
    context: int
    dropout: float

    def weights(self, vocabulary: int) -> int:
        return 12 * self.layers * self.width**2 + vocabulary * self.width

    def block_bytes(self, vocabulary: int) -> int:
        """What the backward pass needs of one block, at most: in float32, with plain attention."""
        layer = 20 * self.width + 3 * self.heads * self.context
        return 4 * self.context * (self.layers * layer + 4 * vocabulary)


@dataclass(frozen=True)
class RotaryArchitecture(Architecture):
    """Of a transformer with rotary positions: GPT-NeoX or ModernBERT."""

    mlp: int  # the size of its MLP, in widths

    def weights(self, vocabulary: int) -> int:
        return (4 + 2 * self.mlp) * self.layers * self.width**2 + vocabulary * self.width


@dataclass(frozen=True)
class LstmArchitecture:
    layers: int
    width: int  # of the tied embedding, and so of the last layer
    hidden: int  # of the other layers
    context: int  # tokens that a gradient flows back through
    carry: int  # blocks over which the state is carried
    dropout: float  # multiplies all of AWD-LSTM's rates

    @property
    def layer_sizes(self) -> list[tuple[int, int]]:
        """Each layer's input and output."""
        inner = [self.hidden] * (self.layers - 1)
        return list(zip([self.width, *inner], [*inner, self.width], strict=True))

    def weights(self, vocabulary: int) -> int:
        gates = sum(4 * size * (below + size) for below, size in self.layer_sizes)
        return gates + vocabulary * self.width

    def block_bytes(self, vocabulary: int) -> int:
        return 4 * self.context * (16 * self.layers * self.hidden + 4 * vocabulary)


@dataclass(frozen=True)
class Recipe:
    """AdamW with a linear warm-up, then a linear decay to zero."""

    steps: int
    batch: int
    rate: float
    warmup: float  # share of the steps
    beta2: float
    epsilon: float
    evaluations: int  # points on the validation curve, after the one at step 0
    precision: str = "fp32"
    beta1: float = 0.9
    decay: float = 0.1
    clip: float = 1.0

    def rate_at(self, step: int) -> float:
        """The learning rate of the update that follows `step` earlier ones."""
        warmup = round(self.warmup * self.steps)
        if step < warmup:
            return self.rate * (step + 1) / warmup
        return self.rate * (self.steps - step) / (self.steps - warmup)


@dataclass(frozen=True)
class MuonRecipe(Recipe):
    """Muon for the blocks' matrices, and AdamW for the rest, both at the one rate."""

    momentum: float = 0.95


@dataclass(frozen=True)
class AveragingRecipe:
    """Merity et al.'s SGD at a constant rate, whose weights are averaged once validation stalls."""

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
    """BabyLM's for (Super)GLUE: AdamW with 6% of warm-up, then a cosine down to a tenth."""

    steps: int
    batch: int
    rate: float
    evaluations: int
    precision: str = "fp32"
    decay: float = 0.01  # on every weight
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
    return {recipe.steps * i // recipe.evaluations for i in range(recipe.evaluations + 1)}


def training_needs(
    architecture: Architecture | LstmArchitecture, recipe: AnyRecipe, vocabulary: int
) -> dict[str, Any]:
    """What a `Job` takes to know of its training."""
    weights = architecture.weights(vocabulary)
    activations = min(ACTIVATION_BYTES, recipe.batch * architecture.block_bytes(vocabulary))
    return {
        "steps": recipe.steps,
        "tokens": recipe.steps * recipe.batch * architecture.context,
        "memory": 1.3e9 + 24 * weights + activations,
        "gpus": recipe.batch,
        "resumes": True,
    }
