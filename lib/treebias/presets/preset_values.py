"""What each preset changes. The defaults, which are `laptop`'s values, are in `scales.py`."""

from typing import Any

# Ju et al.'s architecture and optimiser, with learning rates that suit a small model.
PAPER_RECIPE: dict[str, Any] = {
    "decoder": "gpt2",
    "mlp": 4,
    "initialisation": "gpt2",
    "structure_first_ids": 0,
    "structure_first_context": 0,
    "structure_optimizer": "adamw",
    "structure_rate": 3e-3,
    "structure_warmup": 0.2,
    "text_optimizer": "adamw",
    "text_rate": 3e-3,
    "text_attention_share": 1.0,
    "text_warmup": 0.05,
}

# Li et al.'s BERT and its masking, under AdamW.
_LI_RECIPE = {"bert_encoder": "bert", "bert_masking": 0.15, "lm_optimizer": "adamw"}

_SMOKE: dict[str, Any] = (
    PAPER_RECIPE
    | _LI_RECIPE
    | {
        "is_cheap": True,
        "tuned": (),
        "stored_seeds": 2,
        "stored_lm_seeds": 2,
        "stored_control_seeds": 2,
        "text": ("brown",),
        "width": 32,
        "heads": 2,
        "context": 32,
        "structure_steps": 30,
        "text_vocabulary": 512,
        "text_steps": 30,
        "text_rate": 3e-3,
        "text_warmup": 0.2,
        "evaluations": 3,
        "validation_tokens": 2048,
        "task_sample": 5,
        "glue_rows": 64,
        "glue_epochs": 1,
        "random_seeds": 2,
        "lm_text": ("brown",),
        "lm_width": 32,
        "lm_heads": 2,
        "lm_context": 48,
        "lm_evaluations": 2,
        "lm_warmup": 0.2,
        "bert_rate": 2e-3,
        "gpt2_rate": 3e-3,
        "lstm_layers": 3,
        "lstm_dropout": 0.25,
        "lstm_optimizer": "adamw",
        "lstm_rate": 1e-2,
        "bert_vocabulary": 512,
        "bert_steps": 30,
        "gpt2_vocabulary": 512,
        "gpt2_steps": 30,
        "lstm_width": 32,
        "lstm_hidden": 32,
        "lstm_steps": 30,
        "impact_sentences": 8,
        "impact_words": 8,
    }
)

# The laptop's model with the paper's architecture and optimiser. It is weak, and seems to gain much
# from pretraining.
_GPT2_ADAMW: dict[str, Any] = PAPER_RECIPE | {
    "is_cheap": True,
    "tuned": (),
    "context": 320,
    "structure_batch": 3,
    "text_steps": 800,
    "text_batch": 3,
    "text_warmup": 0.2,
}

# Deep enough, and trained for long enough, to learn the brackets and to beat the trigram.
# Li et al.'s models are the laptop's.
_SHORT_CONTEXT: dict[str, Any] = {
    "stored_control_seeds": 5,
    "paper_rate": 6e-3,
    "tuned": (("random", "text_rate", 2e-2),),
    "layers": 6,
    "mlp": 2,
    "initialisation": "mimetic",
    "structure_first_ids": 6,
    "structure_steps": 6000,
    "structure_rate": 6e-3,
    "text_steps": 3200,
    "evaluations": 10,
}

_SEARCHED = ("text_rate", "text_attention_share", "transfer")
# These are the values of each arm's best stored try.
_WORKSTATION_SEARCH = {
    "none": (1e-2, 1.0, "all"),
    "random": (1e-2, 1.0, "attention"),
    "nested": (1e-2, 1.0, "attention"),
    "constituency": (1e-2, 0.5, "attention"),
    "arc": (1e-2, 0.5, "attention"),
    "depth": (1e-2, 0.5, "attention"),
    "copying": (1e-2, 0.5, "attention"),
    "hu-dyck": (1e-2, 0.5, "attention"),
}

# The same models and numbers of tokens, in blocks that are long enough to hold something to copy.
_WORKSTATION: dict[str, Any] = _SHORT_CONTEXT | {
    "further_arms": ("copying", "hu-dyck"),
    "widely_searched": ("none", "random", "arc", "copying"),
    "tuned": tuple(
        (arm, setting, value)
        for arm, values in _WORKSTATION_SEARCH.items()
        for setting, value in zip(_SEARCHED, values, strict=True)
    ),
    "context": 512,
    "structure_first_context": 64,
    "structure_batch": 2,
    "text_batch": 2,
    "text_probes": True,
}

# The papers' settings. Li et al. give no steps, batches or learning rates, so those of
# BERT and GPT-2 are ours.
_PAPER: dict[str, Any] = (
    PAPER_RECIPE
    | _LI_RECIPE
    | {
        "needs_gpu": True,
        "tuned": (),
        "stored_seeds": 1,
        "stored_lm_seeds": 1,
        "stored_control_seeds": 1,
        "precision": "bf16",
        "constituency_treebank": "wikipedia",
        "dependency_treebank": "wikipedia",
        "text": ("babylm-100m",),
        "layers": 12,
        "width": 768,
        "heads": 12,
        "context": 512,
        "dropout": 0.1,
        "structure_steps": 5000,
        "structure_batch": 512,
        "structure_rate": 6e-4,
        "text_tokenizer": "openai-community/gpt2",
        "text_vocabulary": 50_257,
        "text_separator": "none",
        "text_steps": 0,
        "text_epochs": 5,
        "text_batch": 128,
        "text_rate": 4e-4,
        "evaluations": 20,
        "validation_tokens": 2**20,
        "task_epochs": 2,
        "task_sample": 1_000_000,
        "glue_rows": 1_000_000,
        "glue_epochs": 30,
        "glue_rate": 3e-5,
        "lm_text": ("wikipedia",),
        "lm_layers": 12,
        "lm_width": 768,
        "lm_heads": 12,
        "lm_context": 512,
        "lm_dropout": 0.1,
        "lm_batch": 32,
        "lm_warmup": 0.05,
        "lm_evaluations": 40,  # for the LSTM, about one for each epoch of 30M tokens
        "bert_vocabulary": 22_000,
        "bert_steps": 200_000,
        "bert_rate": 1e-4,
        "gpt2_vocabulary": 35_000,
        "gpt2_steps": 40_000,
        "gpt2_rate": 2.5e-4,
        "lstm_layers": 3,
        "lstm_width": 400,
        "lstm_hidden": 1150,
        "lstm_context": 70,
        "lstm_carry": 64,
        "lstm_dropout": 1.0,
        "lstm_batch": 80,
        "lstm_steps": 220_000,
        "lstm_optimizer": "averaged-sgd",
        "lstm_rate": 30.0,
        "impact_sentences": 1_000_000,
        "impact_words": 10_000,
    }
)


PRESETS: dict[str, dict[str, Any]] = {
    "smoke": _SMOKE,
    "gpt2-adamw": _GPT2_ADAMW,
    "laptop": {"is_cheap": True},
    "short-context": _SHORT_CONTEXT,
    "workstation": _WORKSTATION,
    "paper": _PAPER,
}
