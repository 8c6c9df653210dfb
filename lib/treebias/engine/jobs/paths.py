"""Where things are, whatever the working folder."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from treebias.core.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[2]


def is_checkout() -> bool:
    """Tell whether the code runs from a clone rather than from an installed wheel."""
    return not (_PACKAGE / "_bundled").is_dir()


def project_dir() -> Path:
    """Give the folder that holds `notebooks/` and `data/`."""
    return _PACKAGE.parents[1] if is_checkout() else _PACKAGE / "_bundled"


def cache_dir() -> Path:
    """Give the folder for corpora, which by default holds the jobs folder too."""
    return _from_setting("TREEBIAS_CACHE") or user_cache_path("treebias", appauthor=False)


def jobs_dir() -> Path:
    folder = _from_setting("TREEBIAS_JOBS") or cache_dir() / "jobs"
    if os.fsencode(folder) != str(folder).encode(errors="replace"):
        raise InputError(
            f"{folder}: models cannot be saved here, as the path is not read as UTF-8. "
            "Set PYTHONUTF8=1, or set TREEBIAS_JOBS to a folder whose path is ASCII."
        )
    return folder


def _from_setting(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
