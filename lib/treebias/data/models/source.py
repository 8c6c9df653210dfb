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
_REVISION = re.compile(r"\w[\w+-]*([./][\w+-]+)*")  # such as step1000, v1.0 or refs/pr/3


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


def split_revision(model: str | PurePath) -> tuple[str, str | None]:
    """Divide `name@revision` into its parts. A path that exists is whole, even if it has an `@`.

    >>> split_revision("EleutherAI/pythia-70m@step1000")
    ('EleutherAI/pythia-70m', 'step1000')
    """
    given = str(model)
    if "@" not in given or Path(given).expanduser().exists():
        return given, None
    name, _, revision = given.partition("@")
    if name and Path(name).expanduser().is_dir():  # transformers would ignore the revision
        raise InputError(
            f"{given}: no such folder. {name} is a folder, but only a model on Hugging Face has "
            "revisions. Name the folder of the checkpoint that you want."
        )
    if not _HUB_NAME.fullmatch(name):
        return given, None
    if not _REVISION.fullmatch(revision):
        raise InputError(
            f"{given}: no such folder. After the @ of a name on Hugging Face, give a branch, a tag "
            f"or a commit, as in {name}@main."
        )
    return name, revision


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

    hub_name, revision = split_revision(name)
    try:
        cached = try_to_load_from_cache(hub_name, "tokenizer.json", revision=revision)
        stays_offline = isinstance(cached, str) or not fetches
        file = hf_hub_download(
            hub_name, "tokenizer.json", revision=revision, local_files_only=stays_offline
        )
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
    name, revision = split_revision(name)
    full_name = _FULL_NAMES.get(name, name)
    return f"{full_name}@{revision}" if revision else full_name


def check_source(name: str) -> None:
    """Refuse a name that is neither a path here nor spelt like a model on Hugging Face."""
    hub_name, _ = split_revision(name)
    if not Path(name).expanduser().exists() and not _HUB_NAME.fullmatch(hub_name):
        raise InputError(
            f"{name}: no such folder. Give the path of a saved model, or a name on Hugging Face "
            "such as distilbert/distilgpt2."
        )


def check_on_hub(model: str | PurePath) -> None:
    """Refuse a name or a revision that the hub does not have. This fetches no weights."""
    if not Path(model).expanduser().is_dir():
        _commit_of(*split_revision(model))


def keyed_model(name: str, asks_hub: bool) -> tuple[dict[str, object], dict[str, Data]]:
    """Give the settings and the data by which a job names a model.

    A folder is data. A hub model is its name, and its commit unless the stored results have that.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return {}, {"model": Folder(folder.absolute())}
    name, revision = split_revision(name)
    name = _FULL_NAMES.get(name, name)
    settings: dict[str, object] = {"model": name}
    if asks_hub:
        revision = _commit_of(name, revision)
    if revision and revision != _STORED_COMMITS.get(name):
        settings["revision"] = revision
    return settings, {}


def source_of(model: str | Folder, revision: str | None) -> tuple[str | Path, str | None]:
    """Turn what `keyed_model` or `check_model` gave into a path, or a name and a revision."""
    if isinstance(model, Folder):
        return model.path, None
    name, named_revision = split_revision(model)
    return name, revision or named_revision or _STORED_COMMITS.get(name)


def _commit_of(name: str, revision: str | None) -> str:
    """Ask the hub for a model's commit. Offline, give the cached one, or the stored results'."""
    from huggingface_hub import hf_hub_download

    try:
        config = Path(hf_hub_download(name, "config.json", revision=revision))
    except Exception as error:  # the client's errors and its transports' share no other base
        if name in _STORED_COMMITS and revision in (None, _STORED_COMMITS[name]):
            return _STORED_COMMITS[name]
        given = f"{name}@{revision}" if revision else name
        raise InputError(
            f"{given}: no such folder, and its config.json cannot be fetched from Hugging Face "
            f"({type(error).__name__}). Check the spelling and the network."
        ) from None
    return config.parent.name  # the hub's cache keeps each commit in a folder of that name
