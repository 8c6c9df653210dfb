"""Trees and generators to shapes, shapes to token batches, and what shapes are like.

A *shape* is a sequence of integers in which equal numbers stand for the same token. A model never
sees a shape, only the *ids* drawn for it.
"""

from treebias.encoding.encodings import ENCODINGS, Encoding, find_encoding
from treebias.encoding.generators import nested_shape, random_shape
from treebias.encoding.shapes import Shapes
from treebias.encoding.stream import Structure, TokenStream, draw_ids
from treebias.encoding.tree_shapes import arc_shape, constituency_shape, depth_shape

__all__ = [
    "ENCODINGS",
    "Encoding",
    "Shapes",
    "Structure",
    "TokenStream",
    "arc_shape",
    "constituency_shape",
    "depth_shape",
    "draw_ids",
    "find_encoding",
    "nested_shape",
    "random_shape",
]
