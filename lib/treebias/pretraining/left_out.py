"""A run remembers the data that it could not get, so that it tries and gives its advice only once.

Each notebook has a process of its own, which inherits the names in an environment variable.
Outside `treebias run` nothing is remembered, so a cell that is run again tries again.
"""

import os

LEFT_OUT_SETTING = "_TREEBIAS_LEFT_OUT"  # `treebias run` starts with this set, and empty


def is_left_out(name: str) -> bool:
    return name in os.environ.get(LEFT_OUT_SETTING, "").split()


def leave_out(name: str) -> None:
    if LEFT_OUT_SETTING in os.environ:
        os.environ[LEFT_OUT_SETTING] += f" {name}"
