"""This package has Li et al.'s experiments and the audit. Their methods are in `treebias.core`.

The names below are public. A tree is a set of half-open spans, the whole sentence among them.
"""

from treebias.core.brackets import mirror, reverse
from treebias.core.parsers import (
    attnspan,
    coo,
    dist,
    left_branching,
    mart,
    random_splits,
    right_branching,
    symmetric_mart,
)

__all__ = [
    "attnspan",
    "coo",
    "dist",
    "left_branching",
    "mart",
    "mirror",
    "random_splits",
    "reverse",
    "right_branching",
    "symmetric_mart",
]
