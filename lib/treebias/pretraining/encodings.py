"""An `Encoding` names a function that gives shapes, and checks what a user's function returns."""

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

Labels = dict[str, int]  # each label's number in a shape: -1, -2… as they first come

_SOURCES = ("constituency", "dependency", "generator")


@dataclass(frozen=True)
class Encoding:
    """An encoding is a way to get shapes, and to draw ids for them.

    `shape` takes a `Tree` or a `DependencyTree`, as `source` says; a generator's takes a length
    and a NumPy random generator, and gives a shape of that length. Ids are `free`, with
    replacement; `distinct` for the symbols of one shape; or `apart`, where a symbol opens with an
    id from the lower half and closes with the matching id in the upper half. A text in a shape is
    a label, whose id is always the same. Without a `treebank`, the encoding reads the scale's.
    """

    name: str
    source: Literal["constituency", "dependency", "generator"]
    shape: Callable[..., Any] = field(hash=False)  # a user's callable may have no hash
    ids: Ids = "free"
    treebank: TreebankSource | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not callable(self.shape):
            raise InputError(
                "An Encoding takes a name, a source and a function, in that order, "
                "as in Encoding('mine', 'dependency', function)."
            )
        if self.source not in _SOURCES:
            raise unknown_name("source", self.source, _SOURCES)
        if self.ids not in get_args(Ids):
            raise unknown_name("way to draw ids", self.ids, get_args(Ids))
        if self.treebank is not None and self.source == "generator":
            raise InputError(f"{self.name} is a generator, and reads no treebank. Leave that out.")
        if self.treebank not in (None, wikipedia.NAME):
            check_treebank(self.treebank or "", ["train"])
            PRIVATE.append(self.treebank)

    def on(self, treebank: TreebankSource, name: str = "") -> "Encoding":
        """Make another arm, which gets its shapes in the same way from this treebank."""
        shown = "your treebank" if isinstance(treebank, Mapping) else base_names(str(treebank))
        return replace(self, name=name or f"{self.name}@{shown}", treebank=treebank)

    def encode(
        self,
        trees: Iterable[Sentence],
        vocabulary: int = STRUCTURE_VOCABULARY,
        labels: Labels | None = None,
    ) -> Shapes:
        """Give the shapes of these trees."""
        return Shapes.of(self.each(trees, vocabulary, {} if labels is None else labels))

    def each(self, trees: Iterable[Sentence], vocabulary: int, labels: Labels) -> Iterator[Ints]:
        """Give the shape of each tree in turn, and add any new labels to `labels`."""
        return (self._shape_of([tree], vocabulary, labels, tree.origin) for tree in trees)

    def generate(
        self,
        lines: int,
        length: int,
        rng: np.random.Generator,
        vocabulary: int = STRUCTURE_VOCABULARY,
        labels: Labels | None = None,
    ) -> Shapes:
        """Call a generator for so many lines, and add any new labels to `labels`."""
        # Our two generators can give the same lines all at once, which is far faster.
        if self.ids == "free" and self.shape is nested_shape:
            return nested_lines(lines, length, rng)
        if self.ids == "free" and self.shape is random_shape:
            return random_lines(lines, length, rng)
        labels = {} if labels is None else labels
        shapes = Shapes.of(self._shape_of([length, rng], vocabulary, labels) for _ in range(lines))
        if (shapes.lengths != length).any():
            raise InputError(
                f"The {self.name} generator must give lines of {length} tokens. "
                "Make each line as long as the function's first argument says."
            )
        return shapes

    def _shape_of(
        self, arguments: list[Any], vocabulary: int, labels: Labels, origin: str = ""
    ) -> Ints:
        """Call the function once, and refuse a result that no model could be trained on."""
        who = f"{origin}: the {self.name} encoding" if origin else f"the {self.name} encoding"
        with blaming(who):
            returned = self.shape(*arguments)
        shape = _numbered(returned, labels)
        if shape is None:
            raise InputError(f"{who} must give a list of integers and texts, not {returned!r:.60}")
        if self.ids == "distinct":
            needed = len(np.unique(shape[shape >= 0]))
            if needed > vocabulary:
                raise InputError(
                    f"{who} needs {needed} distinct ids here, and there are only {vocabulary}. "
                    "Raise structure_vocabulary, or give the encoding ids='free'."
                )
        if len(labels) > limits.LABELS:
            raise InputError(
                f"{who} has given over {limits.LABELS:,} different labels. Each text in a shape "
                "gets an id for good, so give texts for a few categories only, and not for words."
            )
        return shape


def _numbered(shape: Any, labels: Labels) -> Ints | None:
    """Turn a shape into numbers, where only labels are below zero. Give None if it is no shape."""
    try:
        array = np.asarray(shape)
    except ValueError:  # lists of unequal lengths
        return None
    if array.ndim != 1:
        return None
    if array.dtype.kind in "iu":
        array = array.astype(np.int64)
        if array.min(initial=0) >= 0:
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
