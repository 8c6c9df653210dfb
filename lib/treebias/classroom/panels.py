"""What the sentence explorer shows of one sentence: captioned drawings, under three titles."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from treebias.branching.drawings import draw_parses, draw_reversal
from treebias.branching.gold import Gold
from treebias.core.brackets import Brackets, mirror
from treebias.core.errors import InputError
from treebias.core.features import mirror_values, random_values
from treebias.core.parsers import PARSERS
from treebias.core.sampling import random_for
from treebias.core.shape_batches import draw_ids
from treebias.core.trees import DependencyTree, Tree
from treebias.data.corpora.punctuation import punctuation_tags
from treebias.data.parsing.models import has_models
from treebias.data.trees.brackets import parse_tree
from treebias.pretraining.drawings import draw as draw_encoding
from treebias.pretraining.encodings import ENCODINGS

TITLES = ("Tree and mirror", "Encodings", "Parsers")
MOST_WORDS = 40  # more cannot be read on a screen

_NO_TREE = (
    "These words have no tree. Write one in brackets, as in (S (NNS Owls) (VBP hunt)). With the "
    "models that `treebias data stanza` fetches, Stanza would parse them for you."
)


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: str = ""  # without one, the caption says why


def words_in(text: str) -> tuple[str, ...]:
    """Of a tree, even a half-typed one; or of plain words."""
    return tuple(
        re.findall(r"([^\s()]+)\s*\)", text) if text.lstrip().startswith("(") else text.split()
    )


def panels(text: str, heads: str | None, draw: int) -> dict[str, list[Picture]]:
    """`text` is a bracketed tree or plain words. `draw` fixes the ids and the random scores."""
    if not text.strip():
        raise InputError("Type a tree in brackets, or some words.")
    tree = parse_tree(text) if text.lstrip().startswith("(") else None
    words = tree.surface if tree else tuple(text.split())
    if not 1 < len(words) <= MOST_WORDS:
        raise InputError(f"The explorer draws from 2 to {MOST_WORDS} words, not {len(words)}.")
    if tree or not has_models(None):
        arcs = _dependencies(words, heads)
    else:
        from treebias.data.parsing.parser import parse_sentence

        tree, arcs = parse_sentence(text, None)
    gold = Gold.of([tree], punctuation_tags("your own", [tree])) if tree else None

    mirrored = Picture(_NO_TREE)
    if gold:
        caption = "The tree in the language L, and in its reversal L′. Punctuation is left out."
        mirrored = Picture(caption, draw_reversal(gold.trees[0]))
    parses = _parses(gold.words[0] if gold else words, gold, draw)
    return dict(zip(TITLES, ([mirrored], [*_encodings(tree, arcs, draw)], [*parses]), strict=True))


def _dependencies(words: tuple[str, ...], heads: str | None) -> DependencyTree | str:
    """Or else what is wrong, since the other drawings need not wait for the heads."""
    numbers = re.findall(r"[^\s,\[\]]+", heads or "")
    if heads is None:
        problem = "they were typed for other words"
    elif not numbers or not all(re.fullmatch(r"\d{1,3}", number) for number in numbers):
        problem = "give the number of each word's head, counting from 1, with 0 for the root"
    else:
        try:
            return DependencyTree(words, tuple(map(int, numbers)))
        except InputError as error:
            problem = str(error)
    return f"To see arcs and depths, mend the heads: {problem}."


def _encodings(tree: Tree | None, arcs: DependencyTree | str, draw: int) -> Iterator[Picture]:
    def drawn(name: str, of: Tree | DependencyTree, tokens: str) -> Picture:
        encoding = ENCODINGS[name]
        ids = draw_ids(encoding.encode([of]), random_for(draw, name), ids=encoding.ids).tolist()
        return Picture(
            f"{name.capitalize()}: {tokens}.", draw_encoding(name, of, encoding.shape(of), ids)
        )

    pairs = "a pair of tokens for every bracket"
    yield drawn("constituency", tree, pairs) if tree else Picture(_NO_TREE)
    if isinstance(arcs, str):
        yield Picture(arcs)
        return
    yield drawn("arc", arcs, "a pair for every dependency. Any that cross are in bold")
    yield drawn("depth", arcs, "a token for every word, shared by those equally far below the root")


def _parses(words: tuple[str, ...], gold: Gold | None, draw: int) -> Iterator[Picture]:
    yield Picture(
        "No model is at work here. Each parser gets random scores on L, and their mirror image on "
        "L′. A fair parser then gives two trees that mirror each other, on every draw."
    )
    n = len(words)
    for parser in PARSERS.values():
        rng = random_for(draw, parser.name)
        scores, ties = random_values(parser.takes, 1, n, rng), parser.draws(1, n, rng)
        inputs = (scores, ties), (mirror_values(parser.takes, scores), ties[:, ::-1])
        found = [Brackets.of([parser.decode(*own)[:, 1:].tolist()], [n]) for own in inputs]
        original, reversed_ = (brackets.trees()[0] for brackets in found)
        fair = mirror(original, n) == reversed_
        caption = f"{parser.name}: the two trees {'do' if fair else 'do not'} mirror each other."
        if gold:
            spans = {(0, n), *gold.trees[0].spans}  # as the lesson counts them
            sides = (spans, original), (mirror(spans, n), reversed_)
            f1 = [200 * len(true & own) / (len(true) + len(own)) for true, own in sides]
            caption += f" F1 is {f1[0]:.0f} on L and {f1[1]:.0f} on L′."
        yield Picture(caption, draw_parses(words, original, reversed_))
