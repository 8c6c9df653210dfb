"""transformers' GPT-2: building it, moving it to another vocabulary, and saving it."""

from copy import deepcopy
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import GPT2Config, GPT2LMHeadModel
from transformers.utils import logging

from treebias.jobs.seeds import random_for
from treebias.training.settings import Architecture
from treebias.training.tokenizer import END_OF_TEXT, save_tokenizer

logging.disable_progress_bar()


def new_model(
    architecture: Architecture, vocabulary: int, seed: int, scale_by_layer: bool = True
) -> GPT2LMHeadModel:
    """Ju et al. divide attention logits by the layer's number, and Li et al. do not."""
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
    torch.manual_seed(seed)
    return GPT2LMHeadModel(config)


def transfer(pretrained: GPT2LMHeadModel, vocabulary: int, seed: int) -> GPT2LMHeadModel:
    """A copy for a new vocabulary, each of whose embeddings is a randomly chosen pretrained one."""
    config = deepcopy(pretrained.config)
    rows = random_for(seed, "transfer").integers(config.vocab_size, size=vocabulary)
    config.vocab_size = vocabulary
    weights = pretrained.state_dict()
    embedding = weights["transformer.wte.weight"].cpu()[torch.from_numpy(rows)]
    model = GPT2LMHeadModel(config)
    model.load_state_dict(
        weights | {"transformer.wte.weight": embedding, "lm_head.weight": embedding}
    )
    assert model.lm_head.weight is model.transformer.wte.weight
    return model


def save_model(model: GPT2LMHeadModel, tokenizer: Tokenizer, folder: Path) -> None:
    """Save both, so that `AutoModelForCausalLM` and `AutoTokenizer` load them from `folder`."""
    for config in (model.config, model.generation_config):
        config.bos_token_id = config.eos_token_id = tokenizer.token_to_id(END_OF_TEXT)
    model.save_pretrained(folder)
    save_tokenizer(tokenizer, folder, model.config.n_positions)


def load_model(folder: Path) -> GPT2LMHeadModel:
    return GPT2LMHeadModel.from_pretrained(folder, local_files_only=True)
