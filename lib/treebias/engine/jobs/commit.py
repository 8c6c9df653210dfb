"""Finding the commit that a copy of treebias was made from.

`hatch_build.py` runs this file before anything is installed, so it needs only the standard library.
"""

import os
import subprocess
import tomllib
from pathlib import Path

COMMIT_FILE = "commit.txt"  # a wheel or an sdist has this in place of a repository


def commit_of(project: Path) -> str:
    """Name the commit of the project in this folder, or give "" if it is not known.

    A + after the commit means that the library had uncommitted edits.
    """
    if _is_our_repository(project):
        return _ask_git(project)
    if (project / COMMIT_FILE).is_file():
        return (project / COMMIT_FILE).read_text(encoding="utf-8").strip()
    return ""


def _is_our_repository(folder: Path) -> bool:
    """Tell a clone of treebias from another project into which the library has been copied."""
    try:
        settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return False
    return settings.get("project", {}).get("name") == "treebias" and (folder / ".git").exists()


def _ask_git(clone: Path) -> str:
    # Variables such as GIT_DIR, or a search upward for .git, could lead to another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "--git-dir=.git", *arguments]
        done = subprocess.run(command, cwd=clone, env=environment, capture_output=True, check=True)
        return done.stdout.decode(errors="replace").strip()

    try:
        commit = git("rev-parse", "--short", "HEAD")
        has_edits = git("status", "--short", "lib") != ""
    except (OSError, subprocess.CalledProcessError):  # git is missing, or nothing is committed
        return ""
    return f"{commit}+" if has_edits else commit
