"""What made a result: the code, the libraries and the machine."""

import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from treebias import __version__
from treebias.jobs.files import digest
from treebias.jobs.paths import is_checkout, project_dir

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("torch", "transformers", "tokenizers", "accelerate", "numpy", "numba", "scipy")
# No job's work imports these, so editing a plot or a command makes no result stale.
PRESENTATION = (
    "cli/*",
    "classroom/*",
    "run/*",
    "notebook/*",
    "show/*",
    "*/figures.py",
    "*/drawings.py",
)


@cache
def code_digest() -> str:
    """Of the source that a job can run, and of the libraries' versions."""
    files = {path.relative_to(_PACKAGE).as_posix(): path for path in _PACKAGE.rglob("[!.]*.py")}
    sources = {
        name: path.read_text(encoding="utf-8")
        for name, path in files.items()
        if "/." not in name and not any(fnmatchcase(name, shown) for shown in PRESENTATION)
    }
    return digest([sources, _versions()])[:16]


def provenance(seconds: float) -> dict[str, Any]:
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 1),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "versions": _versions(),
        "commit": _commit(),
    }


@cache
def _versions() -> dict[str, str]:
    own = {"treebias": __version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in _LIBRARIES}


@cache
def _commit() -> str:
    """With a + if the library had uncommitted edits; empty outside a clone."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(project_dir()), *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout.strip()

    if is_checkout() and (project_dir() / ".git").exists():
        with suppress(OSError):  # git is not installed
            return git("rev-parse", "--short", "HEAD") + "+" * bool(git("status", "-s", "lib"))
    return ""


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


code_digest()  # now, while the files are those that this process has loaded
