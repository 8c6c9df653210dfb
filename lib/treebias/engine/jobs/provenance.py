"""What made a result: the commit, the libraries and the machine."""

import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from treebias.engine.jobs.code import versions
from treebias.engine.jobs.paths import is_checkout, project_dir


def provenance(seconds: float) -> dict[str, Any]:
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 1),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "versions": versions(),
        "commit": _commit(),
    }


@cache
def _commit() -> str:
    """Name the clone's commit, with a + if the library has uncommitted edits. A wheel has none."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(project_dir()), *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout.strip()

    if is_checkout() and (project_dir() / ".git").exists():
        with suppress(OSError):  # git is not installed
            commit = git("rev-parse", "--short", "HEAD")
            has_edits = git("status", "-s", "lib") != ""
            return f"{commit}+" if has_edits else commit
    return ""


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
