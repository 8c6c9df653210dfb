"""The one way to load a Hugging Face model: the very one that was named, or a refusal."""

import math
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from transformers.utils import cached_file, logging

from treebias.core.errors import InputError, finite, reason
from treebias.data.models.source import ADAPTER_FILE, check_source
from treebias.engine.devices import best_device, fitting_the_gpu

# Older checkpoints hold these, which are computed and not learned.
_BUFFER = re.compile(r"((attn|attention)\.(masked_)?bias|inv_freq|position_ids|causal_mask)$")
_WRAPPED = re.compile(r"(_orig_mod|module|_fsdp_wrapped_module|pretrained_model)\.")
# These heads are trained beside a language model, and have no part in its probabilities.
_SIDE_HEAD = re.compile(r"pooler|seq_relationship|^(v|value|multiple_choice)_head\.")
_SEES_AHEAD = "this is not a causal model, since later tokens affect earlier ones"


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
        if "tiktoken" in said:  # transformers tries that format last, whatever the file holds
            first = "it has no tokenizer.json, and SentencePiece cannot read its tokenizer's file"
        raise InputError(f"{source}: cannot load this model: {first}") from None
    finally:
        logging.set_verbosity(verbosity)
    context = min(_positions(model), tokenizer.model_max_length)
    return tokenizer, model, context


def added_start(tokenizer: Any) -> int | None:
    """Return the token that the tokenizer itself puts before every text, if there is one.

    It need not be the `bos_token`: XGLM names <s> as that, and starts every text with </s>.
    """
    backend = tokenizer.backend_tokenizer
    if backend.post_processor is None:
        return None
    # This stands for a text of one token, since no word is known to every tokenizer.
    text, placeholder = backend.encode("", add_special_tokens=False), 2**31
    text.pad(1, pad_id=placeholder)
    first: int = backend.post_processor.process(text).ids[0]
    return None if first == placeholder else first


def revision_of(source: str | Path, revision: str | None = None) -> str:
    """A loaded hub model's commit: the hub's cache keeps each in a folder of that name."""
    if Path(source).is_dir():
        return ""
    config = cached_file(str(source), "config.json", revision=revision, local_files_only=True)
    return Path(config).parent.name


def check_weights(model: torch.nn.Module) -> None:
    for name, weight in model.named_parameters():
        finite(weight.detach(), f"the weight {name}")


def check_causal(model: Any) -> None:
    """transformers also loads BERT as a causal model, where each token would see its answer."""
    with torch.inference_mode():
        tokens = torch.tensor([[0, 1], [0, 0]], device=model.device)
        first, second = model(input_ids=tokens, use_cache=False).logits[:, 0]
    rounding = min(1e-3, 1e-4 * first.abs().max().item())
    if (first - second).abs().max().item() > rounding:
        raise InputError(_SEES_AHEAD)


def _check_causal_kind(config: Any) -> None:
    if config.is_encoder_decoder:
        raise InputError("this is an encoder-decoder model, and not a causal one")
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise InputError(_SEES_AHEAD)
    raise InputError(
        f"this is not a causal model, since a {config.model_type} model predicts no next token"
    )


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
    if causal:
        _check_causal_kind(transformers.AutoConfig.from_pretrained(source, **options))
    loader = transformers.AutoModelForCausalLM if causal else transformers.AutoModel
    options = options | ({} if causal else {"attn_implementation": "eager"})  # gives attention
    model, loading = loader.from_pretrained(
        source,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # they are refused below, by name
        **options,
    )
    with fitting_the_gpu():
        model.to(best_device()).eval()
        if causal:  # this comes first, since an encoder often lacks the weights of a causal head
            check_causal(model)
    spare = sorted(name for name in loading["unexpected_keys"] if not _BUFFER.search(name))
    if wrapper := next(filter(None, map(_WRAPPED.search, spare)), None):
        raise InputError(
            f"its weights' names have `{wrapper[0]}` in them, as it was saved inside a "
            "wrapper, such as a compiled or parallel one. Call save_pretrained on the model within."
        )
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise InputError(f"weights are missing, such as {missing[0]}")
    if misfits := sorted(name for name, *_ in loading["mismatched_keys"]):
        raise InputError(f"weights do not fit config.json, such as {misfits[0]}")
    for name in spare:
        if _SIDE_HEAD.search(name):
            continue
        problem = f"config.json has no place for some of its weights, such as {name}"
        if _is_within(model, name):
            raise InputError(problem)
        if causal:
            raise InputError(
                f"{problem}. If they are another task's head, remove it: load the model with "
                "AutoModelForCausalLM, and call save_pretrained with a new folder."
            )
    check_weights(model)
    return model


def _is_within(model: Any, weight: str) -> bool:
    """Return whether a weight of this name would belong to one of the model's own parts."""
    parts = dict(model.named_children()) | dict(model.base_model.named_children())
    inner_name = weight.removeprefix(f"{model.base_model_prefix}.")
    return weight.split(".")[0] in parts or inner_name.split(".")[0] in parts


def _tokenizer(source: str | Path, revision: str | None, embeddings: int) -> Any:
    """Load it as its file has it. A class such as GPT2Tokenizer would rebuild it in its own way."""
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
    elif _file(source, "tokenizer.model", revision):
        # The plain class follows SentencePiece's settings, some of which LlamaTokenizer ignores.
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(
            source, revision=revision, **named.special_tokens_map
        )
        tokenizer.backend_tokenizer.post_processor = named.backend_tokenizer.post_processor

    start = added_start(tokenizer)
    if start is None:
        start = tokenizer.bos_token_id
    unused = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    unused -= {start, tokenizer.unk_token_id}  # no text is read as the others
    for token, number in tokenizer.get_vocab().items():
        if number >= embeddings and number not in unused:
            kind = "start token" if number == start else "token"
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
