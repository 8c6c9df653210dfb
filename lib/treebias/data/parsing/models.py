"""This finds Stanza's English models, checks that they are whole, and downloads them."""

import hashlib
import json
import os
import runpy
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from treebias.core.errors import InputError, reason
from treebias.data.corpora.checksums import checksum_of
from treebias.data.corpora.fetch import may_download, why_no_download
from treebias.engine.jobs.files import digest, locked
from treebias.engine.jobs.messages import note

MEGABYTES = 700  # roughly
PROCESSORS = "tokenize,pos,lemma,depparse,constituency"  # Stanza adds mwt where there is one


@dataclass(frozen=True)
class Models:
    """Stanza's models enter a job's key by their content, and not by their folder."""

    folder: Path

    @cached_property
    def checksums(self) -> dict[str, str | None]:
        """Give the checksum of each model by its package, such as pos/combined_charlm."""
        return {
            f"{path.parent.name}/{path.stem}": checksum_of(path) for path in _files(self.folder)
        }

    @property
    def digest(self) -> str:
        return digest(self.checksums)


def models_folder(folder: Path | None) -> Path:
    """Give the models' folder. None stands for the one that Stanza uses by default."""
    if chosen := folder or os.environ.get("STANZA_RESOURCES_DIR"):
        return Path(chosen).expanduser().absolute()
    # This is what Stanza does, but importing it would take seconds.
    versions = runpy.run_path(str(distribution("stanza").locate_file("stanza/_version.py")))
    return user_cache_path("stanza", "StanfordNLP", versions["__resources_version__"]) / "resources"


def has_models(folder: Path | None) -> bool:
    """Tell whether the folder has every model that parsing needs."""
    files = _files(models_folder(folder))
    return bool(files) and all(path.is_file() for path in files)


def how_to_get(folder: Path | None) -> str:
    """Say that the models are missing from this folder, and how to get them."""
    place = models_folder(folder)
    setting = f" with STANZA_RESOURCES_DIR set to {place}" if folder else ""
    return (
        f"Stanza's English models are not in {place}. Run `treebias data stanza`{setting}, "
        "or copy that folder, with its resources.json, from a machine that has them."
    )


def find_models(folder: Path | None) -> Models:
    """Give the models in this folder, and refuse it if any is missing. Nothing is downloaded."""
    if not has_models(folder):
        raise InputError(how_to_get(folder))
    return Models(models_folder(folder))


def download_models(folder: Path | None) -> Path:
    """Give the models' folder, after fetching whatever it lacks."""
    place = models_folder(folder)
    if has_models(folder):
        if damaged := _damaged(place):
            raise InputError(
                f"{damaged[0]}: does not match the checksum in Stanza's resources.json. Delete it "
                "to have it fetched again. If it is a model of your own, name its folder with "
                "--models or the setting stanza_models."
            )
        return place
    if not may_download():
        raise InputError(f"{how_to_get(folder)}\n{why_no_download()}.")
    import stanza

    with locked(place, "Waiting for another run to finish fetching Stanza's models."):
        note(f"stanza: downloading the English models into {place}")
        try:
            stanza.download("en", str(place), processors=PROCESSORS, logging_level="ERROR")
        except Exception as error:  # of Stanza, requests or Hugging Face's client
            for path in _damaged(place):  # Stanza leaves a file that fails its checksum in place
                path.unlink()
            cause = reason(error).partition("\n")[0]
            advice = how_to_get(folder)
            raise InputError(f"cannot get Stanza's models ({cause}).\n{advice}") from None
    return place


def _files(folder: Path) -> dict[Path, Any]:
    """Give the files that the default pipeline loads, with their entries in resources.json.

    There are none if that file is missing or damaged.
    """
    try:
        english = json.loads((folder / "resources.json").read_bytes())["en"]
        default = english["packages"]["default"]
        package_of = default.get("optional", {}) | default
        processors = PROCESSORS.split(",")
        if "mwt" in package_of:
            processors.append("mwt")
        # The package "identity" is a lemmatizer that needs no file.
        models = [(name, package_of[name]) for name in processors if package_of[name] != "identity"]
        dependencies = [
            (needed["model"], needed["package"])
            for name, package in models
            for needed in english[name][package].get("dependencies", [])
        ]
        return {
            folder / "en" / name / f"{package}.pt": english[name][package]
            for name, package in models + dependencies
        }
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _damaged(folder: Path) -> list[Path]:
    """Find the model files that do not have the checksum which Stanza's makers give."""
    damaged = []
    for path, entry in _files(folder).items():
        if path.is_file() and "md5" in entry:
            md5 = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
            if md5 not in (entry["md5"], entry.get("alternate_md5")):
                damaged.append(path)
    return damaged
