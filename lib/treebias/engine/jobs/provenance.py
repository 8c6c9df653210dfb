"""What made a result: the version and commit of treebias, the libraries and the machine."""

import platform
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from treebias.engine.jobs.code import versions
from treebias.engine.jobs.commit import commit_of
from treebias.engine.jobs.paths import project_dir


def provenance(seconds: float) -> dict[str, Any]:
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 1),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "versions": versions(),
        "commit": commit(),
    }


@cache
def commit() -> str:
    """Name the commit of this copy of treebias, or give "" if it is not known."""
    return commit_of(project_dir())


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
