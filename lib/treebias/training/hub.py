"""The one way to load a Hugging Face model: the very one that was named, or a refusal."""

import math
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from transformers.utils import cached_file, logging

from treebias.errors import InputError, reason
from treebias.training.devices import best_device
from treebias.training.model_source import ADAPTER_FILE, check_source
from treebias.values import finite

# Older checkpoints hold these, which are computed and not learned.
_BUFFER = re.compile(r"((attn|attention)\.(masked_)?bias|inv_freq|position_ids|causal_mask)$")
_WRAPPED = re.compile(r"(_orig_mod|module|_fsdp_wrapped_module)\.")


def load_pretrained(
    source: str | Path, causal: bool, revision: str | None = None
) -> tuple[Any, Any, float]:
    """Its tokenizer, the model in float32, and its context. Unless `causal`, without its head."""
    check_source(str(source))
    if (folder := Path(source).expanduser()).is_dir():
        source = folder
    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the weights that are not needed
    try:
        model = _model(source, causal, {"revision": revision, "trust_remote_code": False})
        tokenizer = _tokenizer(source, revision, model.get_input_embeddings().num_embeddings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except Exception as error:  # damaged files raise every kind, and tokenizers a bare Exception
        said = str(error) if isinstance(error, OSError | ValueError) else reason(error)
        first = said.strip().partition("\n")[0]
        raise InputError(f"{source}: cannot load this model: {first}") from None
    finally:
        logging.set_verbosity(verbosity)
    context = min(_positions(model), tokenizer.model_max_length)
    return tokenizer, model.to(best_device()).eval(), context


def revision_of(source: str | Path, revision: str | None = None) -> str:
    """A loaded hub model's commit: the hub's cache keeps each in a folder of that name."""
    if Path(source).is_dir():
        return ""
    config = cached_file(str(source), "config.json", revision=revision, local_files_only=True)
    return Path(config).parent.name


def check_weights(model: torch.nn.Module) -> None:
    for name, weight in model.named_parameters():
        finite(weight.detach(), f"the weight {name}")


def _model(source: str | Path, causal: bool, options: dict[str, Any]) -> Any:
    for name in (ADAPTER_FILE, "adapter_model.safetensors"):
        if _file(source, name, options["revision"]):
            raise InputError(
                f"it has an adapter ({name}), which would be left out. Merge it with peft's "
                "merge_and_unload(), and save_pretrained the result to a folder of its own."
            )
    settings, _ = transformers.PreTrainedConfig.get_config_dict(source, **options)
    if settings.get("auto_map"):
        raise InputError(
            "its config.json has an auto_map, and a model's own code is never run. If "
            "transformers' own class is the right one, delete that entry."
        )
    if causal and transformers.AutoConfig.from_pretrained(source, **options).is_encoder_decoder:
        raise InputError("this is an encoder-decoder model, and not a causal one")
    loader = transformers.AutoModelForCausalLM if causal else transformers.AutoModel
    options = options | ({} if causal else {"attn_implementation": "eager"})  # gives attention
    model, loading = loader.from_pretrained(
        source,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # they are refused below, by name
        **options,
    )
    spare = sorted(name for name in loading["unexpected_keys"] if not _BUFFER.search(name))
    if wrapper := next(filter(None, map(_WRAPPED.search, spare)), None):
        raise InputError(
            f"its weights' names have `{wrapper[0]}` in them, as it was saved inside a compiled "
            "or parallel wrapper. Call save_pretrained on the model within."
        )
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise InputError(f"weights are missing, such as {missing[0]}")
    if misfits := sorted(name for name, *_ in loading["mismatched_keys"]):
        raise InputError(f"weights do not fit config.json, such as {misfits[0]}")
    parts = dict(model.named_children())
    for name in (name for name in spare if not re.search("pooler|seq_relationship", name)):
        if causal or name.removeprefix(f"{model.base_model_prefix}.").split(".")[0] in parts:
            raise InputError(f"config.json has no place for some of its weights, such as {name}")
    check_weights(model)
    return model


def _tokenizer(source: str | Path, revision: str | None, embeddings: int) -> Any:
    """As tokenizer.json has it. A class such as GPT2Tokenizer would rebuild it in its own way."""
    named = transformers.AutoTokenizer.from_pretrained(
        source, revision=revision, trust_remote_code=False
    )
    if named.init_kwargs.get("auto_map"):
        raise InputError("its tokenizer has an auto_map, and a tokenizer's own code is never run")
    if not named.is_fast or len(named) <= len(named.all_special_ids):
        raise InputError("this model needs a tokenizer.json beside it")
    tokenizer = named
    if file := _file(source, "tokenizer.json", revision):
        saved = Tokenizer.from_file(file)
        # The class also names special tokens, which may be none of this model's.
        special = {
            role: token
            for role, token in named.special_tokens_map.items()
            if isinstance(token, str) and saved.token_to_id(token) is not None
        }
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=saved, model_max_length=named.model_max_length, **special
        )
    unused = {number for number, own in tokenizer.added_tokens_decoder.items() if own.special}
    unused -= {tokenizer.bos_token_id, tokenizer.unk_token_id}  # no text is read as the others
    for token, number in tokenizer.get_vocab().items():
        if number >= embeddings and number not in unused:
            kind = "start token" if number == tokenizer.bos_token_id else "token"
            raise InputError(f"the {kind} {token!r} lies outside its {embeddings:,} embeddings")
    return tokenizer


def _positions(model: Any) -> float:
    """RoBERTa and its kin count theirs from after the padding token's number."""
    config = model.config.get_text_config()
    sizes = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    most: float = next((size for size in sizes if size and size > 0), math.inf)
    return most if padding is None else most - padding - 1


def _file(source: str | Path, name: str, revision: str | None) -> str | None:
    found: str | None = cached_file(
        str(source),
        name,
        revision=revision,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return found
