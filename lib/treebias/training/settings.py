"""The settings of a model and of a training run. Importing them does not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    layers: int
    width: int
    heads: int
    context: int
    dropout: float

    def operations_per_token(self, vocabulary: int) -> int:
        """Floating-point operations to train on one token, forward and backward."""
        weights = 12 * self.layers * self.width**2 + vocabulary * self.width
        return 6 * weights + 12 * self.layers * self.width * self.context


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

    @property
    def evaluation_steps(self) -> set[int]:
        return {self.steps * i // self.evaluations for i in range(self.evaluations + 1)}
