"""Independent random streams from one seed."""

import zlib

import numpy as np


def random_for(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A generator for one purpose, so that drawing more for one never shifts another."""
    key = (zlib.crc32(purpose.encode()), index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
