"""A model that we did not train enters a job's key by its files, or by its name and commit."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from treebias.core.errors import InputError
from treebias.engine.jobs.files import digest, file_digest
from treebias.engine.jobs.job import Data
from treebias.engine.lines import walk

LSTM_FILE = "lstm.json"  # in a saved LSTM's folder, where a transformer has config.json
ADAPTER_FILE = "adapter_config.json"

# The stored results' keys hold these models' names alone, which stand for these commits.
_STORED_COMMITS = {
    "google-bert/bert-base-cased": "cd5ef92a9fb2f889e972770a36d4ed042daf221e",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
}
_FULL_NAMES = {name.partition("/")[2]: name for name in _STORED_COMMITS}  # the hub knows both
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Folder:
    """A model on disk enters a job's key by the names and contents of its files."""

    path: Path

    @cached_property
    def digest(self) -> str:
        files = walk(self.path)
        return digest({file.relative_to(self.path).as_posix(): file_digest(file) for file in files})


@dataclass(frozen=True)
class TokenizerFile:
    """A tokenizer.json enters a job's key by its content."""

    path: Path

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)


def tokenizer_file(name: str, fetches: bool = True) -> TokenizerFile:
    """Find the tokenizer.json of a model's folder or hub name.

    It is fetched now, and not in the job, because a cluster's nodes may be offline.
    """
    path = Path(name).expanduser()
    if path.exists():
        if path.is_dir():
            path = path / "tokenizer.json"
        if not path.is_file():
            raise InputError(
                f"{path}: no such file. Save the tokenizer there with save_pretrained."
            )
        return TokenizerFile(path.absolute())

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        is_cached = isinstance(try_to_load_from_cache(name, "tokenizer.json"), str)
        file = hf_hub_download(name, "tokenizer.json", local_files_only=is_cached or not fetches)
    except Exception as error:  # the client's errors and its transports' share no other base
        raise InputError(
            f"{name}: no such folder, and its tokenizer.json cannot be fetched from Hugging Face "
            f"({type(error).__name__}). Set text_tokenizer to a folder that holds one, or to "
            "`learned`."
        ) from None
    return TokenizerFile(Path(file))


def check_model(model: str | PurePath) -> str:
    """Refuse what cannot be a model, without asking the hub. Give its full name or path."""
    if not isinstance(model, str | PurePath):
        raise InputError(
            f"a model is a name or a folder, not a {type(model).__name__}; call its "
            "save_pretrained, and give the folder that it writes"
        )
    name = str(model)
    path = Path(name).expanduser()
    if path.is_dir():
        if not any((path / file).is_file() for file in ("config.json", LSTM_FILE, ADAPTER_FILE)):
            raise InputError(
                f"{name}: holds no config.json, so it is no saved model. Name the folder that "
                "save_pretrained wrote."
            )
        return str(path.resolve())
    if path.exists():
        raise InputError(
            f"{name} is a file, but a model's folder is needed. Name the folder with config.json."
        )
    check_source(name)
    return _FULL_NAMES.get(name, name)


def check_source(name: str) -> None:
    """Refuse a name that is neither a path here nor spelt like a model on Hugging Face."""
    if not Path(name).expanduser().exists() and not _HUB_NAME.fullmatch(name):
        raise InputError(
            f"{name}: no such folder. Give the path of a saved model, or a name on Hugging Face "
            "such as distilbert/distilgpt2."
        )


def keyed_model(name: str, asks_hub: bool) -> tuple[dict[str, object], dict[str, Data]]:
    """Give the settings and the data by which a job names a model.

    A folder is data. A hub model is its name, and its commit unless the stored results have that.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return {}, {"model": Folder(folder.absolute())}
    name = _FULL_NAMES.get(name, name)
    settings: dict[str, object] = {"model": name}
    if asks_hub:
        commit = _latest_commit(name)
        if commit != _STORED_COMMITS.get(name):
            settings["revision"] = commit
    return settings, {}


def source_of(model: str | Folder, revision: str | None) -> tuple[str | Path, str | None]:
    """Turn what `keyed_model` gave a job back into a path, or into a name and a commit."""
    if isinstance(model, Folder):
        return model.path, None
    return model, revision or _STORED_COMMITS.get(model)


def _latest_commit(name: str) -> str:
    """Ask the hub for a model's commit. Offline, give the cached one, or the stored results'."""
    from huggingface_hub import hf_hub_download

    try:
        config = Path(hf_hub_download(name, "config.json"))
    except Exception as error:  # the client's errors and its transports' share no other base
        if name in _STORED_COMMITS:
            return _STORED_COMMITS[name]
        raise InputError(
            f"{name}: no such folder, and its config.json cannot be fetched from Hugging Face "
            f"({type(error).__name__}). Check the spelling and the network."
        ) from None
    return config.parent.name  # the hub's cache keeps each commit in a folder of that name
