"""A faster way to the same matrix products, for a small model on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

# PyTorch's matrix products are MKL's, which leaves AVX-512 unused on AMD's processors. Its
# convolutions are oneDNN's, which does not.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_FEWEST_BLOCKS = 16  # below that, PyTorch does not give such a convolution to oneDNN


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not (_HAS_AVX512 and input.is_cpu and input.ndim == 3 and len(input) >= _FEWEST_BLOCKS):
            return super().forward(input)
        # Each token is a pixel. With the channels last in memory, nothing is copied.
        pixels, kernel = input[:, :, None], self.weight[:, None, None]
        output = conv2d(pixels.permute(0, 3, 1, 2), kernel.permute(0, 3, 1, 2), self.bias)
        return output.permute(0, 2, 3, 1).squeeze(2)


def speed_up(model: nn.Module) -> nn.Module:
    """Its weights keep their names, so it is saved and loaded as the stock class."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
    return model
