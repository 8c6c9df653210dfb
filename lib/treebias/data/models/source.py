"""How a model that we did not train enters a job's key."""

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
    """A model on disk, which counts by its files."""

    path: Path

    @cached_property
    def digest(self) -> str:
        files = walk(self.path)
        return digest({f.relative_to(self.path).as_posix(): file_digest(f) for f in files})


@dataclass(frozen=True)
class TokenizerFile:
    path: Path

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)


def tokenizer_file(name: str, fetches: bool = True) -> TokenizerFile:
    """Of a model's folder or hub name. It is fetched here, as cluster nodes may be offline."""
    path = Path(name).expanduser()
    if path.exists():
        if not (path := path / "tokenizer.json" if path.is_dir() else path).is_file():
            raise InputError(f"{path}: no such file")
        return TokenizerFile(path.absolute())
    from huggingface_hub import hf_hub_download

    reason = ""
    for offline in (True, False)[: 1 + fetches]:
        try:
            path = Path(hf_hub_download(name, "tokenizer.json", local_files_only=offline))
            return TokenizerFile(path)
        except Exception as error:  # the client's errors and its transports' share no other base
            reason = type(error).__name__
    raise InputError(
        f"{name}: no such folder, and its tokenizer.json cannot be fetched from Hugging Face "
        f"({reason}). Set text_tokenizer to a folder that holds one, or to `learned`."
    )


def check_model(model: str | PurePath) -> str:
    """Refuse what can be no model, without asking the hub. All names of one give the same text."""
    if not isinstance(model, str | PurePath):
        kind = type(model).__name__
        raise InputError(f"a model is a name or a folder, not a {kind}; call its save_pretrained")
    if (path := Path(name := str(model)).expanduser()).is_dir():
        if not any((path / file).is_file() for file in ("config.json", LSTM_FILE, ADAPTER_FILE)):
            raise InputError(f"{name}: holds no config.json; name a folder from save_pretrained")
        return str(path.resolve())
    if path.exists():
        raise InputError(f"{name} is a file, where a model's folder is needed")
    check_source(name)
    return _FULL_NAMES.get(name, name)


def check_source(name: str) -> None:
    if not Path(name).expanduser().exists() and not _HUB_NAME.fullmatch(name):
        raise InputError(f"{name}: no such folder, nor a name such as distilbert/distilgpt2")


def keyed_model(name: str, asks_hub: bool) -> tuple[dict[str, object], dict[str, Data]]:
    """Settings and data, one of which has `model`: a hub model's name and commit, or a `Folder`."""
    if (folder := Path(name).expanduser()).is_dir():
        return {}, {"model": Folder(folder.absolute())}
    name = _FULL_NAMES.get(name, name)
    commit = _latest_commit(name) if asks_hub else None
    is_stored = commit in (None, _STORED_COMMITS.get(name))
    return {"model": name} | ({} if is_stored else {"revision": commit}), {}


def source_of(model: str | Folder, revision: str | None) -> tuple[str | Path, str | None]:
    """What `keyed_model` stands for, as a path or as a name and commit."""
    if isinstance(model, Folder):
        return model.path, None
    return model, revision or _STORED_COMMITS.get(model)


def _latest_commit(name: str) -> str | None:
    """Without the network, that of the hub's cache, which keeps each in a folder of its name."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the client's errors and its transports' share no other base
        if name in _STORED_COMMITS:
            return None
        raise InputError(
            f"{name}: no such folder, and its config.json cannot be fetched from Hugging Face "
            f"({type(error).__name__})"
        ) from None
