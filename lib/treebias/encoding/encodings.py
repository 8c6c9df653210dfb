"""What an encoding is, and the paper's five."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from treebias.encoding.generators import in_bulk_for, nested_shape, random_shape
from treebias.encoding.shapes import Ids, Ints, Shapes
from treebias.encoding.tree_shapes import arc_shape, constituency_shape, depth_shape
from treebias.errors import InputError, unknown_name
from treebias.jobs.names import import_named
from treebias.trees import Sentence

STRUCTURE_VOCABULARY = 500


@dataclass(frozen=True)
class Encoding:
    """A way to get shapes, and to draw ids for them.

    `shape` takes a `Tree` or a `DependencyTree`, as `source` says; a generator's takes a length
    and a NumPy random generator, and gives a shape of that length. Ids are `free`, with
    replacement; `distinct` for the symbols of one shape; or `apart`, where a symbol opens with an
    id from the lower half and closes with its twin in the upper half.
    """

    name: str
    source: Literal["constituency", "dependency", "generator"]
    shape: Callable[..., Any]
    ids: Ids = "free"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not callable(self.shape):
            raise InputError("an Encoding takes a name, a source and a function, in that order")
        if self.source not in (sources := ("constituency", "dependency", "generator")):
            raise unknown_name("source", self.source, sources)
        if self.ids not in get_args(Ids):
            raise unknown_name("way to draw ids", self.ids, get_args(Ids))

    def encode(self, trees: Iterable[Sentence], vocabulary: int = STRUCTURE_VOCABULARY) -> Shapes:
        return Shapes.of(self.each(trees, vocabulary))

    def each(self, trees: Iterable[Sentence], vocabulary: int) -> Iterator[Ints]:
        return (self._checked(self.shape(tree), vocabulary, tree.origin) for tree in trees)

    def generate(
        self,
        lines: int,
        length: int,
        rng: np.random.Generator,
        vocabulary: int = STRUCTURE_VOCABULARY,
    ) -> Shapes:
        if self.ids == "free" and (in_bulk := in_bulk_for(self.shape)):
            return Shapes(in_bulk(lines, length, rng).ravel(), np.arange(lines + 1) * length)
        shapes = Shapes.of(self._checked(self.shape(length, rng), vocabulary) for _ in range(lines))
        if (shapes.lengths != length).any():
            raise InputError(f"the {self.name} generator must give lines of {length} tokens")
        return shapes

    def _checked(self, shape: Any, vocabulary: int, origin: str = "") -> Ints:
        try:
            array = np.asarray(shape)
        except ValueError:  # lists of unequal lengths
            array = np.asarray(None)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            problem = f"must give a list of integers, not {shape!r:.60}"
        elif self.ids == "distinct" and (needed := len(np.unique(array))) > vocabulary:
            problem = f"needs {needed} distinct ids here, and there are only {vocabulary}"
        else:
            return array
        raise InputError(f"{origin}{': ' if origin else ''}the {self.name} encoding {problem}")


ENCODINGS = {
    encoding.name: encoding
    for encoding in [
        Encoding("random", "generator", random_shape),
        Encoding("nested", "generator", nested_shape),
        Encoding("constituency", "constituency", constituency_shape),
        Encoding("arc", "dependency", arc_shape),
        Encoding("depth", "dependency", depth_shape, ids="distinct"),
    ]
}


def find_encoding(name: str) -> Encoding:
    """One of `ENCODINGS`, or the `Encoding` at `module:name`, the working folder included."""
    if name in ENCODINGS:
        return ENCODINGS[name]
    if ":" not in name:
        raise unknown_name("encoding", name, ENCODINGS)
    found = import_named(name, "encoding")
    if not isinstance(found, Encoding):
        raise InputError(f"{name} must be an Encoding, such as Encoding('mine', 'dependency', f)")
    return found
