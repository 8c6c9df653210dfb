"""Building a causal transformer, and measuring how well it predicts each next token."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import GPT2Config, GPT2LMHeadModel, GPTNeoXConfig, GPTNeoXForCausalLM

from treebias.core.errors import unknown_name
from treebias.core.settings import Architecture, RotaryArchitecture
from treebias.core.text import Tokens, release, text_blocks

_INITIALISATIONS = ("gpt2", "large-embeddings", "mimetic")
_LARGE = 3.5  # times their usual size; pretraining leaves a small model's embeddings so large
_BLOCKS_AT_A_TIME = 1024  # so that the losses of a long text are never all in memory


def new_model(
    architecture: Architecture,
    vocabulary: int,
    seed: int,
    scale_by_layer: bool = True,
    initialisation: str = "gpt2",
) -> Any:
    """Build transformers' GPT-2, or its GPT-NeoX if the architecture is a rotary one.

    With `scale_by_layer`, GPT-2 divides attention's logits by the layer's number, as in Ju et al.
    The `initialisation` is GPT-2's own, or that with `large-embeddings`, or a `mimetic` one, which
    has large embeddings too, and in which a token starts by attending to its repeats.
    """
    if initialisation not in _INITIALISATIONS:
        raise unknown_name("initialisation", initialisation, _INITIALISATIONS)
    torch.manual_seed(seed)
    if isinstance(architecture, RotaryArchitecture):
        return _new_rotary(architecture, vocabulary, initialisation)
    return _new_gpt2(architecture, vocabulary, initialisation, scale_by_layer)


def _new_gpt2(
    size: Architecture, vocabulary: int, initialisation: str, scale_by_layer: bool
) -> Any:
    config = GPT2Config(
        vocab_size=vocabulary,
        n_layer=size.layers,
        n_embd=size.width,
        n_head=size.heads,
        n_positions=size.context,
        embd_pdrop=size.dropout,
        attn_pdrop=size.dropout,
        resid_pdrop=size.dropout,
        scale_attn_by_inverse_layer_idx=scale_by_layer,
        activation_function="gelu_pytorch_tanh",  # GPT-2's own function, in one fast kernel
        bos_token_id=None,  # the default, 50256, lies outside a small vocabulary
        eos_token_id=None,
    )
    model = GPT2LMHeadModel(config)
    if initialisation == "large-embeddings":
        model.transformer.wte.weight.detach().mul_(_LARGE)
    if initialisation == "mimetic":
        for embeddings in (model.transformer.wte, model.transformer.wpe):
            embeddings.weight.detach().mul_(5)  # or the layers' first updates would drown them
        for layer in model.transformer.h:
            queries, keys, values = layer.attn.c_attn.weight.detach().chunk(3, dim=1)
            _attend_to_repeats(queries, keys, values, layer.attn.c_proj.weight.detach())
    return model


def _new_rotary(size: RotaryArchitecture, vocabulary: int, initialisation: str) -> Any:
    config = GPTNeoXConfig(
        vocab_size=vocabulary,
        num_hidden_layers=size.layers,
        hidden_size=size.width,
        intermediate_size=size.mlp * size.width,
        num_attention_heads=size.heads,
        max_position_embeddings=size.context,
        hidden_dropout=size.dropout,
        attention_dropout=size.dropout,
        use_parallel_residual=False,  # attention comes before the MLP, as in GPT-2
        rope_parameters={"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 1.0},
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=None,
    )
    model = GPTNeoXForCausalLM(config)
    if initialisation != "gpt2":
        model.get_input_embeddings().weight.detach().mul_(_LARGE)
    if initialisation == "mimetic":
        for layer in model.gpt_neox.layers:
            # The rows go head by head, with each head's queries, keys and values together.
            combined = layer.attention.query_key_value.weight.detach()
            queries, keys, values = combined.view(size.heads, 3, -1, size.width).unbind(1)
            _attend_to_repeats(queries, keys, values, layer.attention.dense.weight.detach())
    return model


def _attend_to_repeats(queries: Tensor, keys: Tensor, values: Tensor, projection: Tensor) -> None:
    """Give one layer's attention the mimetic initialisation of Trockman and Kolter (2023).

    Queries start equal to keys, so a token attends to its repeats. The values and their projection
    multiply to -0.3 times the identity, so what a token attends to is subtracted from it.
    """
    matching = torch.nn.init.orthogonal_(torch.empty(projection.shape))
    reading = torch.nn.init.orthogonal_(torch.empty(projection.shape), gain=0.3**0.5)
    queries.copy_(matching.view_as(queries))
    keys.copy_(queries)
    values.copy_(reading.view_as(values))
    projection.copy_(-reading.T)


@torch.no_grad()
def _predictions(model: Any, blocks: NDArray[Any]) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield, for a few blocks at a time, the loss and the logits of each token but the first."""
    model.eval()
    room = 2**21 if model.device.type == "cpu" else 2**27  # numbers; few enough for a CPU's cache
    widest = max(model.config.vocab_size, 4 * model.config.hidden_size)
    rows = max(1, room // (blocks.shape[1] * widest))
    for start in range(0, len(blocks), rows):
        batch = torch.from_numpy(blocks[start : start + rows].astype(np.int64)).to(model.device)
        release(blocks)
        logits = model(input_ids=batch[:, :-1], use_cache=False).logits.float()
        losses = cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten(), reduction="none")
        yield losses.cpu().double(), logits


def best_guesses(model: Any, blocks: NDArray[Any]) -> NDArray[np.int64]:
    """Give the model's likeliest token at each place but the first, as (blocks, context - 1)."""
    guesses = [logits.argmax(-1).cpu() for _, logits in _predictions(model, blocks)]
    return torch.cat(guesses).numpy()


def token_losses(model: Any, blocks: NDArray[Any]) -> NDArray[np.float64]:
    """Give the loss in nats of each token but a block's first, as (blocks, context - 1)."""
    losses = torch.cat([losses for losses, _ in _predictions(model, blocks)])
    return losses.view(len(blocks), -1).numpy()


def mean_loss(model: Any, blocks: NDArray[Any]) -> float:
    """Give the mean loss in nats over a (blocks, context) array of tokens."""
    total = sum(losses.sum().item() for losses, _ in _predictions(model, blocks))
    return total / blocks[:, 1:].size


def scored_blocks(model: Any, tokens: Tokens) -> Iterator[tuple[Tokens, NDArray[np.float64]]]:
    """Cut a text into blocks, and yield some at a time with their `token_losses`.

    Every token but the first is predicted once, so the last block may be a shorter one.
    """
    blocks = text_blocks(tokens, model.config.max_position_embeddings)
    for start in range(0, len(blocks), _BLOCKS_AT_A_TIME):
        some = blocks[start : start + _BLOCKS_AT_A_TIME]
        yield some, token_losses(model, some)
    rest = tokens[None, blocks[:, 1:].size :]
    if rest.size > 1:
        yield rest, token_losses(model, rest)


def text_loss(model: Any, tokens: Tokens) -> float:
    """Give the mean loss in nats over every token of a text but the first."""
    total = sum(float(losses.sum()) for _, losses in scored_blocks(model, tokens))
    return total / (len(tokens) - 1)


def perplexity(model: Any, tokens: Tokens) -> float:
    """Give the perplexity on a text, which is the number by which Ju et al. compare their arms."""
    return math.exp(text_loss(model, tokens))
