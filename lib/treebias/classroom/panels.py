"""These functions make the captioned drawings on each of the explorer's three tabs."""

import re
from dataclasses import dataclass

from treebias.branching.drawings import draw_parses, draw_reversal
from treebias.branching.gold import Gold
from treebias.core.brackets import Brackets, Floats, Span, mirror
from treebias.core.errors import InputError
from treebias.core.features import mirror_values, random_values
from treebias.core.parsers import PARSERS, Parser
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
_NO_MODEL = (
    "No model is at work here. Each parser gets random scores on L, and their mirror image on "
    "L′. An unbiased parser then gives two trees that mirror each other, on every draw."
)
_ENCODING_CAPTIONS = {
    "constituency": "Constituency: a pair of tokens for every bracket.",
    "arc": "Arc: a pair for every dependency. Any that cross are in bold.",
    "depth": "Depth: a token for every word, shared by those equally far below the root.",
}


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: str = ""  # without one, the caption says why


def panels(text: str, heads: str, draw: int) -> dict[str, list[Picture]]:
    """Give the pictures of each tab, for a bracketed tree or for plain words.

    `draw` is the seed of the ids and of the parsers' random scores.
    """
    if not text.strip():
        raise InputError("Type a tree in brackets, or some words.")
    tree = parse_tree(text) if text.lstrip().startswith("(") else None
    words = tree.surface if tree else tuple(text.split())
    if not 1 < len(words) <= MOST_WORDS:
        raise InputError(f"The explorer draws from 2 to {MOST_WORDS} words, not {len(words)}.")
    if tree or not has_models(None):
        dependencies = _dependencies(words, heads)
    else:
        from treebias.data.parsing.parser import parse_sentence

        tree, dependencies = parse_sentence(text, None)

    if tree:
        gold = Gold.of([tree], punctuation_tags("your own", [tree]))
        caption = "The tree in the language L, and in its reversal L′. Punctuation is left out."
        reversal = Picture(caption, draw_reversal(gold.trees[0]))
        parses = _parses(gold.words[0], gold.trees[0], draw)
    else:
        reversal = Picture(_NO_TREE)
        parses = _parses(words, None, draw)
    tabs = [[reversal], _encodings(tree, dependencies, draw), parses]
    return dict(zip(TITLES, tabs, strict=True))


def _dependencies(words: tuple[str, ...], heads: str) -> DependencyTree | str:
    """Read the typed heads, or say what is wrong with them. The other drawings do not need them."""
    numbers = re.findall(r"[^\s,\[\]]+", heads)
    if not numbers or not all(re.fullmatch(r"\d{1,3}", number) for number in numbers):
        problem = "give the number of each word's head, counting from 1, with 0 for the root"
    else:
        try:
            return DependencyTree(words, tuple(map(int, numbers)))
        except InputError as error:
            problem = str(error)
    return f"To see arcs and depths, mend the heads: {problem}."


def _encodings(tree: Tree | None, dependencies: DependencyTree | str, draw: int) -> list[Picture]:
    pictures = [_encoded("constituency", tree, draw) if tree else Picture(_NO_TREE)]
    if isinstance(dependencies, str):
        pictures.append(Picture(dependencies))
    else:
        pictures += [_encoded("arc", dependencies, draw), _encoded("depth", dependencies, draw)]
    return pictures


def _encoded(name: str, tree: Tree | DependencyTree, draw: int) -> Picture:
    encoding = ENCODINGS[name]
    ids = draw_ids(encoding.encode([tree]), random_for(draw, name), ids=encoding.ids).tolist()
    return Picture(_ENCODING_CAPTIONS[name], draw_encoding(name, tree, encoding.shape(tree), ids))


def _parses(words: tuple[str, ...], gold: Tree | None, draw: int) -> list[Picture]:
    pictures = [Picture(_NO_MODEL)]
    length = len(words)
    for parser in PARSERS.values():
        original, reversed_ = _parse_both_ways(parser, length, draw)
        do_or_not = "do" if mirror(original, length) == reversed_ else "do not"
        caption = f"{parser.name}: the two trees {do_or_not} mirror each other."
        if gold:
            gold_spans = {(0, length), *gold.spans}
            on_original = _f1(original, gold_spans)
            on_reversed = _f1(reversed_, mirror(gold_spans, length))
            caption += f" F1 is {on_original:.0f} on L and {on_reversed:.0f} on L′."
        pictures.append(Picture(caption, draw_parses(words, original, reversed_)))
    return pictures


def _parse_both_ways(parser: Parser, length: int, draw: int) -> tuple[set[Span], set[Span]]:
    """Give a parser's tree for random scores, and its tree for their mirror image."""

    def parse(scores: Floats, tie_breaks: Floats) -> set[Span]:
        spans = parser.decode(scores, tie_breaks)[:, 1:].tolist()
        return Brackets.of([spans], [length]).trees()[0]

    rng = random_for(draw, parser.name)
    scores = random_values(parser.takes, 1, length, rng)
    tie_breaks = parser.draws(1, length, rng)
    mirrored_scores = mirror_values(parser.takes, scores)
    return parse(scores, tie_breaks), parse(mirrored_scores, tie_breaks[:, ::-1])


def _f1(predicted: set[Span], gold: set[Span]) -> float:
    """Compute F1 as the students do in their lesson, with the whole sentence as a span."""
    return 200 * len(predicted & gold) / (len(predicted) + len(gold))
