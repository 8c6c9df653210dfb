"""Our models are saved so that versions 4 and 5 of transformers compute the same with them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from treebias.core.bert import Bert
from treebias.core.lstm import Lstm
from treebias.core.settings import LstmArchitecture
from treebias.core.text import END_OF_TEXT
from treebias.data.models.source import LSTM_FILE
from treebias.data.models.tokenizers import save_tokenizer
from treebias.engine.jobs.files import read_json, write_json

LSTM_FORMAT = 1

logging.disable_progress_bar()


def save_model(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    """Save a model with its tokenizer. transformers' `Auto` classes load any but the LSTM."""
    if isinstance(model, Lstm):
        _save_lstm(model, tokenizer, folder)
    elif isinstance(model, Bert):
        _save_transformer(model.whole, tokenizer, folder)
    else:
        for config in (model.config, model.generation_config):
            config.bos_token_id = config.eos_token_id = tokenizer.token_to_id(END_OF_TEXT)
        _save_transformer(model, tokenizer, folder)


def load_decoder(folder: Path) -> Any:
    """Load a decoder that `save_model` wrote. Others' models go through `hub.load_pretrained`."""
    return AutoModelForCausalLM.from_pretrained(folder, local_files_only=True)


def load_lstm(folder: Path) -> Lstm:
    architecture = LstmArchitecture(**read_json(folder / LSTM_FILE, LSTM_FORMAT))
    weights = load_file(folder / "model.safetensors")
    model = Lstm(architecture, len(weights["bias"]), seed=0)
    model.load_state_dict(weights)
    return model


def _save_lstm(model: Lstm, tokenizer: Tokenizer, folder: Path) -> None:
    weights = {name: weight.cpu().clone() for name, weight in model.state_dict().items()}
    save_file(weights, folder / "model.safetensors")
    write_json(folder / LSTM_FILE, LSTM_FORMAT, asdict(model.architecture))
    save_tokenizer(tokenizer, folder)


def _save_transformer(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    model.save_pretrained(folder)
    save_tokenizer(tokenizer, folder, model.config.max_position_embeddings)
    path = folder / "config.json"
    settings = json.loads(path.read_text(encoding="utf-8")) | _for_version_4(model.config)
    path.write_text(json.dumps(settings, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _for_version_4(config: Any) -> dict[str, object]:
    """Repeat, under their older names, the settings that version 4 would ignore in silence.

    BabyLM's evaluation pipeline pins that version.
    """
    if config.model_type == "gpt_neox":
        rotation = config.rope_parameters
        return {
            "rotary_pct": rotation["partial_rotary_factor"],
            "rotary_emb_base": rotation["rope_theta"],
        }
    if config.model_type == "modernbert":
        base = config.rope_parameters["full_attention"]["rope_theta"]
        return {"global_rope_theta": base, "global_attn_every_n_layers": 1}
    if config.model_type == "gpt2" and config.scale_attn_by_inverse_layer_idx:
        # This keeps version 4 on its plain attention, the only one that applies that scale.
        return {"_attn_implementation_autoset": True}
    return {}
