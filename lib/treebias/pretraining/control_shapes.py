"""The languages of the controls. Most differ from one of the paper's in a single way."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np

from treebias.core.encodings import OPEN_PROBABILITY, arc_shape, constituency_shape
from treebias.core.shapes import Shapes
from treebias.core.trees import DependencyTree, Tree
from treebias.pretraining.encodings import Encoding

POSITIVE_CONTROL = "copying"
HU_DYCK = "hu-dyck"  # the shuffle-Dyck language of Hu et al. (2025)
HU_IDS = 128  # 64 kinds of bracket, each with one id that opens it and one that closes it
HU_BUDGET = 0.05  # tokens of structure for each token of text

REPEAT_PROBABILITY = 0.5  # as half the tokens of a paired language close a pair
REPEAT_WINDOW = 4
TOKENS_PER_INVENTED_WORD = 16
WORD_LENGTHS = (2, 6)  # the shortest and the longest, in tokens


def mirrored_shape(tree: Tree) -> list[int]:
    """Give the constituency shape from right to left, so that a tree branches the other way."""
    return constituency_shape(tree)[::-1]


def matched_shape(tree: Tree) -> list[int]:
    """Give a random nesting with as many pairs at every depth as the constituency shape has.

    Each pair gets a new parent, drawn evenly from the pairs one level up.
    """
    real = constituency_shape(tree)
    levels: dict[int, list[int]] = defaultdict(list)  # the pairs at each depth
    unclosed: set[int] = set()
    for symbol in real:
        if symbol in unclosed:
            unclosed.remove(symbol)
        else:
            levels[len(unclosed)].append(symbol)
            unclosed.add(symbol)

    rng = _seeded_by(real)
    inside: dict[int, list[int]] = defaultdict(list)  # the tokens between a pair's two ends
    for depth in range(len(levels) - 1, 0, -1):
        above = levels[depth - 1]
        parents = [above[i] for i in rng.integers(len(above), size=len(levels[depth]))]
        for symbol, parent in zip(levels[depth], parents, strict=True):
            inside[parent] += [symbol, *inside.pop(symbol, []), symbol]
    return [real[0], *inside[real[0]], real[0]]


@dataclass(frozen=True)
class Bigrams:
    """This imitates constituency shapes, knowing only which symbol tends to follow which."""

    examples: Callable[[], Shapes]  # called once, when the first imitation is wanted

    @cached_property
    def followers(self) -> dict[int, tuple[list[int], list[int]]]:
        """Give, for each symbol, those that follow it and the running totals of their counts."""
        counts: dict[int, Counter[int]] = defaultdict(Counter)
        for shape in self.examples():
            for first, second in pairwise(shape.tolist()):
                counts[first][second] += 1
        return {
            symbol: (list(following), list(accumulate(following.values())))
            for symbol, following in counts.items()
        }

    def __call__(self, tree: Tree) -> list[int]:
        """Draw a shape that is as long as the tree's real one."""
        real, shape = constituency_shape(tree), [0]
        for toss in _seeded_by(real).random(len(real) - 1).tolist():
            symbols, totals = self.followers[shape[-1]]
            shape.append(symbols[bisect_right(totals, toss * totals[-1])])
        return shape


def crossed_shape(tree: DependencyTree, dial: float) -> list[int]:
    """Give the arc shape, but let each closing token close any open pair with probability `dial`.

    Pairs open and close in the same places at every setting, so the depths do not change.
    """
    real = arc_shape(tree)
    draws = _seeded_by(real).random((len(real), 2)).tolist()
    shape = []
    unclosed: dict[int, int] = {}  # for each open arc, the symbol that will close it
    for arc, (toss, pick) in zip(real, draws, strict=True):
        if arc not in unclosed:
            unclosed[arc] = arc
            shape.append(arc)
        else:
            other = list(unclosed)[int(pick * len(unclosed))] if toss < dial else arc
            unclosed[arc], unclosed[other] = unclosed[other], unclosed[arc]
            shape.append(unclosed.pop(arc))
    return shape


def head_shape(tree: DependencyTree) -> list[int]:
    """Give each word and then its head, or a root twice. So heads 2 0 2 give 1 2 2 2 3 2."""
    return [symbol for word, head in enumerate(tree.heads, 1) for symbol in (word, head or word)]


def copying_shape(length: int, rng: np.random.Generator) -> list[int]:
    """Invent a few words for this line alone, and string them together at random.

    There is no tree. A model can only predict the rest of a word by finding where the word stood
    before, and copying from there.
    """
    shortest, longest = WORD_LENGTHS
    sizes = rng.integers(shortest, longest + 1, size=max(2, length // TOKENS_PER_INVENTED_WORD))
    lexicon = [range(start, end) for start, end in pairwise(accumulate(sizes, initial=0))]
    chosen = rng.integers(len(lexicon), size=length // shortest + 1)
    return [symbol for word in chosen for symbol in lexicon[word]][:length]


def shuffled_shape(
    length: int,
    rng: np.random.Generator,
    open_probability: float = OPEN_PROBABILITY,
    deepest: float = math.inf,
) -> list[int]:
    """Give a line of shuffle-Dyck, which is like `nested_shape` but lets any open pair close."""
    shape = []
    unclosed: list[int] = []
    for place, (toss, pick) in enumerate(rng.random((length, 2)).tolist()):
        if not unclosed or (toss < open_probability and len(unclosed) < deepest):
            unclosed.append(place)
            shape.append(place)
        else:
            shape.append(unclosed.pop(int(pick * len(unclosed))))
    return shape


def repetition_shape(length: int, rng: np.random.Generator) -> list[int]:
    """Give a line that needs no stack, as each token is new or repeats one of the last few."""
    shape: list[int] = []
    for place, (toss, pick) in enumerate(rng.random((length, 2)).tolist()):
        if shape and toss < REPEAT_PROBABILITY:
            steps_back = 1 + int(pick * min(place, REPEAT_WINDOW))
            shape.append(shape[-steps_back])
        else:
            shape.append(place)
    return shape


def _seeded_by(shape: list[int]) -> np.random.Generator:
    """Seed random numbers with a shape, so that equal real shapes get equal imitations."""
    numbers: dict[int, int] = {}
    renumbered = [numbers.setdefault(symbol, len(numbers)) for symbol in shape]
    return np.random.default_rng(np.array([len(shape), *renumbered], np.uint32))


# The arm `bigram` is not here, because a grid must fit it to the treebank that it reads.
CONTROL_ENCODINGS = {
    encoding.name: encoding
    for encoding in [
        Encoding(POSITIVE_CONTROL, "generator", copying_shape),
        Encoding(
            HU_DYCK,
            "generator",
            partial(shuffled_shape, open_probability=0.5, deepest=8),
            ids="apart",
        ),
        Encoding("matched", "constituency", matched_shape),
        Encoding("shuffle-dyck", "generator", shuffled_shape),
        Encoding("repetition", "generator", repetition_shape),
        Encoding("heads", "dependency", head_shape, ids="distinct"),
        Encoding("apart", "constituency", constituency_shape, ids="apart"),
        Encoding("mirrored", "constituency", mirrored_shape),
        *(
            Encoding(f"crossed {dial:g}", "dependency", partial(crossed_shape, dial=dial))
            for dial in (0.03, 0.3, 1.0)
        ),
    ]
}
