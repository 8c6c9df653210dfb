"""Ju et al.'s three ways to strip a tree of its words (their section 3.1), and two generators."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from treebias.core.encodings import (
    arc_shape,
    constituency_shape,
    depth_shape,
    nested_lines,
    nested_shape,
    random_lines,
    random_shape,
)
from treebias.core.errors import InputError, blaming, unknown_name
from treebias.core.shape_batches import STRUCTURE_VOCABULARY, Ids
from treebias.core.shapes import Ints, Shapes
from treebias.core.trees import Sentence
from treebias.data.corpora import wikipedia
from treebias.data.corpora.locate import TreebankSource
from treebias.data.corpora.treebanks import check_treebank
from treebias.engine import limits
from treebias.engine.values import PRIVATE, base_names

Labels = dict[str, int]  # their numbers in a shape: -1, -2… as they first come


@dataclass(frozen=True)
class Encoding:
    """A way to get shapes, and to draw ids for them.

    `shape` takes a `Tree` or a `DependencyTree`, as `source` says; a generator's takes a length
    and a NumPy random generator, and gives a shape of that length. Ids are `free`, with
    replacement; `distinct` for the symbols of one shape; or `apart`, where a symbol opens with an
    id from the lower half and closes with its twin in the upper half. A text in a shape is a
    label, whose id is always the same. Without a `treebank` of its own, it reads the scale's.
    """

    name: str
    source: Literal["constituency", "dependency", "generator"]
    shape: Callable[..., Any] = field(hash=False)  # a user's callable may have no hash
    ids: Ids = "free"
    treebank: TreebankSource | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not callable(self.shape):
            raise InputError("an Encoding takes a name, a source and a function, in that order")
        if self.source not in (sources := ("constituency", "dependency", "generator")):
            raise unknown_name("source", self.source, sources)
        if self.ids not in get_args(Ids):
            raise unknown_name("way to draw ids", self.ids, get_args(Ids))
        if self.treebank is not None and self.source == "generator":
            raise InputError(f"{self.name} is a generator, and reads no treebank")
        if self.treebank not in (None, wikipedia.NAME):
            check_treebank(self.treebank or "", ["train"])
            PRIVATE.append(self.treebank)

    def on(self, treebank: TreebankSource, name: str = "") -> "Encoding":
        """The same way to get shapes, as another arm that reads this treebank."""
        shown = "your treebank" if isinstance(treebank, Mapping) else base_names(str(treebank))
        return replace(self, name=name or f"{self.name}@{shown}", treebank=treebank)

    def encode(
        self,
        trees: Iterable[Sentence],
        vocabulary: int = STRUCTURE_VOCABULARY,
        labels: Labels | None = None,
    ) -> Shapes:
        return Shapes.of(self.each(trees, vocabulary, {} if labels is None else labels))

    def each(self, trees: Iterable[Sentence], vocabulary: int, labels: Labels) -> Iterator[Ints]:
        """`labels` gains those that are new."""
        return (self._shape_of([tree], vocabulary, labels, tree.origin) for tree in trees)

    def generate(
        self,
        lines: int,
        length: int,
        rng: np.random.Generator,
        vocabulary: int = STRUCTURE_VOCABULARY,
        labels: Labels | None = None,
    ) -> Shapes:
        if self.ids == "free" and self.shape in (nested_shape, random_shape):
            in_bulk = nested_lines if self.shape is nested_shape else random_lines  # same lines
            return in_bulk(lines, length, rng)
        labels = {} if labels is None else labels
        shapes = Shapes.of(self._shape_of([length, rng], vocabulary, labels) for _ in range(lines))
        if (shapes.lengths != length).any():
            raise InputError(f"the {self.name} generator must give lines of {length} tokens")
        return shapes

    def _shape_of(
        self, given: list[Any], vocabulary: int, labels: Labels, origin: str = ""
    ) -> Ints:
        who = f"{origin}{': ' if origin else ''}the {self.name} encoding"
        with blaming(who):
            shape = self.shape(*given)
        if (array := _numbered(shape, labels)) is None:
            problem = f"must give a list of integers and texts, not {shape!r:.60}"
        elif self.ids == "distinct" and (needed := len(np.unique(array[array >= 0]))) > vocabulary:
            problem = f"needs {needed} distinct ids here, and there are only {vocabulary}"
        elif len(labels) > limits.LABELS:
            problem = f"has given over {limits.LABELS:,} different labels"
        else:
            return array
        raise InputError(f"{who} {problem}")


def _numbered(shape: Any, labels: Labels) -> Ints | None:
    """With the labels below zero, and no other symbol. None if it is no shape."""
    try:
        array = np.asarray(shape)
    except ValueError:  # lists of unequal lengths
        return None
    if array.ndim != 1:
        return None
    if array.dtype.kind in "iu" and (array := array.astype(np.int64)).min(initial=0) >= 0:
        return array
    # In an array of texts, numbers have become texts too.
    if isinstance(shape, np.ndarray) and array.dtype.kind == "U":
        return None
    symbols: dict[int, int] = {}
    numbers = []
    for token in shape:
        if isinstance(token, str):
            numbers.append(labels.setdefault(token, -1 - len(labels)))
        elif isinstance(token, Integral) and not isinstance(token, bool):
            numbers.append(symbols.setdefault(int(token), len(symbols)))
        else:
            return None
    return np.array(numbers, np.int64)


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
