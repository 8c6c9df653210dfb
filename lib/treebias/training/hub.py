"""Loading a Hugging Face model, by name or from a folder, and choosing its device."""

import math
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import cached_file, logging

from treebias.errors import InputError, reason
from treebias.jobs.hardware import chosen_device
from treebias.training.model_source import check_source


def load_pretrained(source: str | Path, loader: str, **options: Any) -> tuple[Any, Any, float]:
    """Its tokenizer, the model in float32, and its context. `loader` names an Auto class."""
    check_source(str(source))
    if (folder := Path(source).expanduser()).is_dir():
        source = folder
    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the weights that are not needed
    options |= {"dtype": torch.float32, "output_loading_info": True, "trust_remote_code": False}
    options["ignore_mismatched_sizes"] = True  # they are refused below, by name
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model, loading = getattr(transformers, loader).from_pretrained(source, **options)
    except Exception as error:  # damaged files raise every kind, and tokenizers a bare Exception
        said = str(error) if isinstance(error, OSError | ValueError) else reason(error)
        first = said.strip().partition("\n")[0]
        raise InputError(f"{source}: cannot load this model: {first}") from None
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise InputError(f"{source}: weights are missing, such as {missing[0]}")
    if misfits := sorted(name for name, *_ in loading["mismatched_keys"]):
        raise InputError(f"{source}: weights do not fit config.json, such as {misfits[0]}")
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{source}: this model needs a tokenizer.json beside it")
    positions = getattr(model.config, "max_position_embeddings", None) or math.inf
    return tokenizer, model.to(best_device()).eval(), min(positions, tokenizer.model_max_length)


def revision_of(source: str | Path) -> str:
    """A loaded hub model's commit: the hub's cache keeps each in a folder of that name."""
    config = Path(cached_file(str(source), "config.json", local_files_only=True))
    return "" if Path(source).is_dir() else config.parent.name


def best_device() -> torch.device:
    wanted, found = chosen_device(), torch.accelerator.current_accelerator(check_available=True)
    if wanted not in ("auto", "cpu", found and found.type):
        raise InputError(f"the device {wanted} was asked for, and PyTorch finds none here")
    return found if found and wanted != "cpu" else torch.device("cpu")
