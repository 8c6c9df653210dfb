"""Every Hugging Face model is loaded here. It is the very one that was named, or it is refused.

Left to itself, transformers fills in missing weights at random and ignores those that it has no
place for, and a score would then describe another model.
"""

import math
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from transformers.utils import cached_file, logging

from treebias.core.errors import InputError, finite, reason
from treebias.data.models.source import ADAPTER_FILE, check_source, split_revision
from treebias.engine.devices import best_device, fitting_the_gpu

# Older checkpoints hold these, which are computed and not learned.
_BUFFER = re.compile(r"((attn|attention)\.(masked_)?bias|inv_freq|position_ids|causal_mask)$")
_WRAPPED = re.compile(r"(_orig_mod|module|_fsdp_wrapped_module|pretrained_model)\.")
# These heads are trained beside a language model, and have no part in its probabilities.
_SIDE_HEAD = re.compile(r"pooler|seq_relationship|^(v|value|multiple_choice)_head\.")
_USE_CAUSAL = "Use a model that predicts the next token, as GPT-2 does."
_SEES_AHEAD = (
    f"this is not a causal model, since later tokens affect earlier ones. {_USE_CAUSAL} "
    "To score a masked model, use minicons or BabyLM's own pipeline."
)


def load_pretrained(
    source: str | Path, causal: bool, revision: str | None = None
) -> tuple[Any, Any, float]:
    """Load a model's tokenizer, the model in float32, and the most tokens that it can read.

    A `causal` model predicts the next token. Any other is loaded without its head. The `source` is
    a folder, a name or `name@revision`.
    """
    check_source(str(source))
    folder = Path(source).expanduser()
    if folder.is_dir():
        source = folder
    name, named_revision = split_revision(source)
    revision = revision or named_revision
    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the weights that are not needed
    try:
        model = _model(name, causal, revision)
        tokenizer = _tokenizer(name, revision, model.get_input_embeddings().num_embeddings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except Exception as error:  # damaged files raise every kind, and tokenizers a bare Exception
        raise InputError(
            f"{source}: cannot load this model: {_cause_of(error)}. Check its name, and that its "
            "files are whole."
        ) from None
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
    """Give the commit of a hub model that has been loaded. A local folder has none."""
    if Path(source).is_dir():
        return ""
    name, named_revision = split_revision(source)
    revision = revision or named_revision
    config = cached_file(name, "config.json", revision=revision, local_files_only=True)
    return Path(config).parent.name  # the hub's cache keeps each commit in a folder of that name


def check_weights(model: torch.nn.Module) -> None:
    """Refuse a model with NaN or infinity among its weights."""
    for name, weight in model.named_parameters():
        finite(weight.detach(), f"the weight {name}")


def check_causal(model: Any) -> None:
    """Refuse a model whose first prediction changes with the second token.

    transformers loads even BERT as a causal model, in which each token would see its answer.
    """
    with torch.inference_mode():
        tokens = torch.tensor([[0, 1], [0, 0]], device=model.device)
        first, second = model(input_ids=tokens, use_cache=False).logits[:, 0]
    rounding = min(1e-3, 1e-4 * first.abs().max().item())
    if (first - second).abs().max().item() > rounding:
        raise InputError(_SEES_AHEAD)


def _cause_of(error: Exception) -> str:
    """Say in one line why transformers could not load something."""
    message = str(error) if isinstance(error, OSError | ValueError) else reason(error)
    if "tiktoken" in message:  # transformers tries that format last, whatever the file holds
        return "it has no tokenizer.json, and SentencePiece cannot read its tokenizer's file"
    return message.strip().partition("\n")[0].rstrip(".")


def _check_causal_kind(config: Any) -> None:
    """Refuse a kind of model that transformers has no causal class for."""
    if config.is_encoder_decoder:
        raise InputError(f"this is an encoder-decoder model, and not a causal one. {_USE_CAUSAL}")
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise InputError(_SEES_AHEAD)
    raise InputError(
        f"this is not a causal model, since a {config.model_type} model predicts no next token. "
        f"{_USE_CAUSAL}"
    )


def _model(source: str | Path, causal: bool, revision: str | None) -> Any:
    """Load a model onto the best device, and check that it has exactly the saved weights."""
    for name in (ADAPTER_FILE, "adapter_model.safetensors"):
        if _file(source, name, revision):
            raise InputError(
                f"it has an adapter ({name}), which would be left out. Merge it with peft's "
                "merge_and_unload(), and save_pretrained the result to a folder of its own."
            )
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    settings, _ = transformers.PreTrainedConfig.get_config_dict(source, **options)
    if settings.get("auto_map"):
        raise InputError(
            "its config.json has an auto_map, and a model's own code is never run. If "
            "transformers' own class is the right one, delete that entry."
        )
    if causal:
        _check_causal_kind(transformers.AutoConfig.from_pretrained(source, **options))
        loader = transformers.AutoModelForCausalLM
    else:
        loader = transformers.AutoModel
        options["attn_implementation"] = "eager"  # only this one gives the attention back
    model, report = loader.from_pretrained(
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
    _check_report(model, report, causal)
    check_weights(model)
    return model


def _check_report(model: Any, report: dict[str, Any], causal: bool) -> None:
    """Refuse a model if transformers reports weights that were missing, misshapen or unused."""
    unused = sorted(name for name in report["unexpected_keys"] if not _BUFFER.search(name))
    for name in unused:
        if wrapper := _WRAPPED.search(name):
            raise InputError(
                f"its weights' names have `{wrapper[0]}` in them, as it was saved inside a "
                "wrapper, such as a compiled or parallel one. Call save_pretrained on the model "
                "within."
            )
    save_again = (
        "Save the whole model again with save_pretrained, which writes the matching config."
    )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise InputError(f"weights are missing, such as {missing[0]}. {save_again}")
    if misshapen := sorted(name for name, *_ in report["mismatched_keys"]):
        raise InputError(f"weights do not fit config.json, such as {misshapen[0]}. {save_again}")
    for name in unused:
        if _SIDE_HEAD.search(name):
            continue
        problem = f"config.json has no place for some of its weights, such as {name}"
        if _is_within(model, name):
            raise InputError(f"{problem}. {save_again}")
        if causal:
            raise InputError(
                f"{problem}. If they are another task's head, remove it: load the model with "
                "AutoModelForCausalLM, and call save_pretrained with a new folder."
            )


def _is_within(model: Any, weight: str) -> bool:
    """Tell whether a weight of this name would belong to one of the parts that the model has."""
    parts = dict(model.named_children()) | dict(model.base_model.named_children())
    inner_name = weight.removeprefix(f"{model.base_model_prefix}.")
    return weight.split(".")[0] in parts or inner_name.split(".")[0] in parts


def _tokenizer(source: str | Path, revision: str | None, embeddings: int) -> Any:
    """Load a tokenizer just as its file has it, and check that it suits the model's embeddings.

    The class that its settings name, such as GPT2Tokenizer, would rebuild it in another way.
    """
    rebuilt = transformers.AutoTokenizer.from_pretrained(
        source, revision=revision, trust_remote_code=False
    )
    if rebuilt.init_kwargs.get("auto_map"):
        raise InputError(
            "its tokenizer has an auto_map, and a tokenizer's own code is never run. If its "
            "tokenizer.json is enough, delete that entry from tokenizer_config.json."
        )
    if not rebuilt.is_fast or len(rebuilt) <= len(rebuilt.all_special_ids):
        raise InputError(
            "this model needs a tokenizer.json beside it. Call its tokenizer's save_pretrained "
            "with the same folder."
        )
    if file := _file(source, "tokenizer.json", revision):
        saved = Tokenizer.from_file(file)
        # The class also names special tokens, which may be none of this model's.
        special = {
            role: token
            for role, token in rebuilt.special_tokens_map.items()
            if isinstance(token, str) and saved.token_to_id(token) is not None
        }
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=saved, model_max_length=rebuilt.model_max_length, **special
        )
    elif _file(source, "tokenizer.model", revision):
        # The plain class follows SentencePiece's settings, some of which LlamaTokenizer ignores.
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(
            source, revision=revision, **rebuilt.special_tokens_map
        )
        tokenizer.backend_tokenizer.post_processor = rebuilt.backend_tokenizer.post_processor
    else:
        tokenizer = rebuilt
    _check_vocabulary(tokenizer, embeddings)
    return tokenizer


def _check_vocabulary(tokenizer: Any, embeddings: int) -> None:
    """Refuse a tokenizer that can give the model a token for which it has no embedding."""
    start = added_start(tokenizer)
    if start is None:
        start = tokenizer.bos_token_id
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    never_read = special - {start, tokenizer.unk_token_id}
    for token, number in tokenizer.get_vocab().items():
        if number >= embeddings and number not in never_read:
            kind = "start token" if number == start else "token"
            raise InputError(
                f"the {kind} {token!r} lies outside its {embeddings:,} embeddings. Save the model "
                "with the tokenizer that it was trained with."
            )


def _positions(model: Any) -> float:
    """Give the most tokens that a model has positions for, which is infinite if it names none."""
    config = model.config.get_text_config()
    positions = math.inf
    for name in ("max_position_embeddings", "max_seq_len"):
        size = getattr(config, name, None)
        if size and size > 0:
            positions = size
            break
    # RoBERTa and its kin number their positions from after the padding token's id.
    embeddings = getattr(model.base_model, "embeddings", None)
    position_table = getattr(embeddings, "position_embeddings", None)
    padding_id = getattr(position_table, "padding_idx", None)
    if padding_id is not None:
        positions -= padding_id + 1
    return positions


def _file(source: str | Path, name: str, revision: str | None) -> str | None:
    """Give the path of one of a model's files, or None if the model has no such file."""
    path: str | None = cached_file(
        str(source),
        name,
        revision=revision,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return path
