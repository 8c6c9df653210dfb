"""transformers' GPT-2 or rotary decoder: building, saving and scoring it."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch.nn.functional import cross_entropy
from transformers import (
    AutoModelForCausalLM,
    GPT2Config,
    GPT2LMHeadModel,
    GPTNeoXConfig,
    GPTNeoXForCausalLM,
)
from transformers.utils import logging

from treebias.training.saving import save_transformer
from treebias.training.settings import Architecture, RotaryArchitecture
from treebias.training.text import END_OF_TEXT, release, text_blocks

logging.disable_progress_bar()

_BLOCKS_AT_A_TIME = 1024  # so that a long text's losses are never all in memory


def new_model(
    architecture: Architecture,
    vocabulary: int,
    seed: int,
    scale_by_layer: bool = True,
    initialisation: str = "gpt2",
) -> Any:
    """In GPT-2, Ju et al. divide attention logits by the layer's number, and Li et al. do not."""
    torch.manual_seed(seed)
    if isinstance(architecture, RotaryArchitecture):
        return _new_rotary(architecture, vocabulary, initialisation)
    config = GPT2Config(
        vocab_size=vocabulary,
        n_layer=architecture.layers,
        n_embd=architecture.width,
        n_head=architecture.heads,
        n_positions=architecture.context,
        embd_pdrop=architecture.dropout,
        attn_pdrop=architecture.dropout,
        resid_pdrop=architecture.dropout,
        scale_attn_by_inverse_layer_idx=scale_by_layer,
        activation_function="gelu_pytorch_tanh",  # GPT-2's own function, in one fast kernel
        bos_token_id=None,  # the default, 50256, lies outside a small vocabulary
        eos_token_id=None,
    )
    model = GPT2LMHeadModel(config)
    if initialisation == "mimetic":
        # Or the blocks' first updates would drown the embeddings.
        for table in (model.transformer.wte, model.transformer.wpe):
            table.weight.detach().mul_(5)
        for block in model.transformer.h:
            _attend_to_likeness(*block.attn.c_attn.weight.chunk(3, dim=1), block.attn.c_proj.weight)
    elif initialisation == "large-embeddings":  # as large as pretraining leaves the laptop's
        model.transformer.wte.weight.detach().mul_(3.5)
    return model


def _new_rotary(size: RotaryArchitecture, vocabulary: int, initialisation: str) -> Any:
    """GPT-NeoX, with attention before the MLP as in GPT-2, and every dimension rotated."""
    config = GPTNeoXConfig(
        vocab_size=vocabulary,
        num_hidden_layers=size.layers,
        hidden_size=size.width,
        intermediate_size=size.mlp * size.width,
        num_attention_heads=size.heads,
        max_position_embeddings=size.context,
        hidden_dropout=size.dropout,
        attention_dropout=size.dropout,
        use_parallel_residual=False,
        rope_parameters={"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 1.0},
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=None,
    )
    model = GPTNeoXForCausalLM(config)
    if initialisation != "gpt2":
        model.get_input_embeddings().weight.detach().mul_(3.5)
    for layer in model.gpt_neox.layers if initialisation == "mimetic" else ():
        # Its rows go head by head, with each head's queries, keys and values together.
        parts = layer.attention.query_key_value.weight.view(size.heads, 3, -1, size.width)
        _attend_to_likeness(*parts.unbind(1), layer.attention.dense.weight)
    return model


@torch.no_grad()
def _attend_to_likeness(*weights: torch.Tensor) -> None:
    """After Trockman and Kolter: queries start equal to keys, so a token attends to its repeats.

    Values and their projection multiply to -0.3 times the identity, so what a token attends to
    is subtracted from it.
    """
    queries, keys, values, projection = (weight.detach() for weight in weights)
    first, second = (
        torch.nn.init.orthogonal_(torch.empty(projection.shape), gain) for gain in (1, 0.3**0.5)
    )
    keys.copy_(queries.copy_(first.view_as(queries)))
    values.copy_(second.view_as(values))
    projection.copy_(-second.T)


def save_model(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    """Save both, so that `AutoModelForCausalLM` and `AutoTokenizer` load them from `folder`."""
    for config in (model.config, model.generation_config):
        config.bos_token_id = config.eos_token_id = tokenizer.token_to_id(END_OF_TEXT)
    save_transformer(model, tokenizer, folder)


def load_model(folder: Path) -> Any:
    return AutoModelForCausalLM.from_pretrained(folder, local_files_only=True)


@torch.no_grad()
def predict(model: Any, blocks: NDArray[Any]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """For a few blocks at a time: the loss of each token but the first, and its logits."""
    model.eval()
    # Bound the logits held at once; on a CPU, few enough to stay in its cache.
    room = 2**21 if model.device.type == "cpu" else 2**27
    widest = max(model.config.vocab_size, 4 * model.config.hidden_size)
    rows = max(1, room // (blocks.shape[1] * widest))
    for start in range(0, len(blocks), rows):
        block = torch.from_numpy(blocks[start : start + rows].astype(np.int64)).to(model.device)
        release(blocks)
        logits = model(input_ids=block[:, :-1], use_cache=False).logits.float()
        losses = cross_entropy(logits.flatten(0, 1), block[:, 1:].flatten(), reduction="none")
        yield losses.cpu().double(), logits


def token_losses(model: Any, blocks: NDArray[Any]) -> NDArray[np.float64]:
    """Give the loss in nats of each token but a block's first, as (blocks, context - 1)."""
    losses = torch.cat([losses for losses, _ in predict(model, blocks)])
    return losses.view(len(blocks), -1).numpy()


def mean_loss(model: Any, blocks: NDArray[Any]) -> float:
    """Nats per predicted token."""
    return sum(losses.sum().item() for losses, _ in predict(model, blocks)) / blocks[:, 1:].size


def scored_blocks(
    model: Any, tokens: NDArray[np.int32]
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.float64]]]:
    """Cut a text into blocks, and give some at a time with their `token_losses`.

    Every token but the first is predicted once, so the last block may be a shorter one.
    """
    blocks = text_blocks(tokens, model.config.max_position_embeddings)
    for start in range(0, len(blocks), _BLOCKS_AT_A_TIME):
        some = blocks[start : start + _BLOCKS_AT_A_TIME]
        yield some, token_losses(model, some)
    rest = tokens[None, blocks[:, 1:].size :]
    if rest.size > 1:
        yield rest, token_losses(model, rest)


def text_loss(model: Any, tokens: NDArray[np.int32]) -> float:
    """Give the mean loss in nats over every token of a text but the first."""
    total = sum(float(losses.sum()) for _, losses in scored_blocks(model, tokens))
    return total / (len(tokens) - 1)


def perplexity(model: Any, tokens: NDArray[np.int32]) -> float:
    return math.exp(text_loss(model, tokens))
