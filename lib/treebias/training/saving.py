"""Saving a transformer so that versions 4 and 5 of transformers compute the same with it."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from treebias.training.text import save_tokenizer


def save_transformer(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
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
        share, base = rotation["partial_rotary_factor"], rotation["rope_theta"]
        return {"rotary_pct": share, "rotary_emb_base": base}
    if config.model_type == "modernbert":
        base = config.rope_parameters["full_attention"]["rope_theta"]
        return {"global_rope_theta": base, "global_attn_every_n_layers": 1}
    if config.model_type == "gpt2" and config.scale_attn_by_inverse_layer_idx:
        # This keeps version 4 on its plain attention, the only one that applies that scale.
        return {"_attn_implementation_autoset": True}
    return {}
