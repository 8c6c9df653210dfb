"""Compiled functions, when numba's cache is damaged or cannot be written."""

import sys

from support import run

CODE = """import numpy as np
from treebias.encoding.shapes import _gather
taken = _gather(np.arange(3, dtype="i4"), np.array([1]), np.array([0, 2]))
print(taken.tolist(), len(_gather.stats.cache_hits))"""


def printed(cache, **settings):
    done = run([sys.executable, "-c", CODE], NUMBA_CACHE_DIR=cache, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_damaged_cache_is_written_anew(tmp_path):
    assert printed(tmp_path) == "[1, 2] 0"
    for pattern in ("*.nbc", "*.nbi"):
        (file,) = tmp_path.rglob(f"*_gather{pattern}")
        file.write_bytes(file.read_bytes()[:-20])
        assert printed(tmp_path) == "[1, 2] 0"
    assert printed(tmp_path) == "[1, 2] 1"


def test_no_folder_for_the_cache_is_needed(tmp_path):
    (tmp_path / "file").touch()
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert printed(tmp_path / "file" / "cache", **only_there) == "[1, 2] 0"
