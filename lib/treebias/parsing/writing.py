"""A parsed sentence as Penn brackets and as CoNLL-U, checked against our own readers."""

from collections.abc import Sequence
from dataclasses import dataclass

from treebias.errors import FormatError
from treebias.trees import DependencyTree, Tree, parse_tree
from treebias.trees.conll import read_conll


@dataclass(frozen=True)
class Parse:
    """Two trees over the same words, which are spelt as in the text."""

    tree: Tree
    dependencies: DependencyTree
    relations: Sequence[str]


def bracket_text(tree: Tree) -> str:
    """The tree on one line."""
    opening, closing = [""] * len(tree.words), [0] * len(tree.words)
    for label, start, end in tree.phrases:
        opening[start] += f"({label} "
        closing[end - 1] += 1
    leaves = zip(opening, tree.tags, tree.words, closing, strict=True)
    parts = (f"{phrases}({_safe(tag)} {_safe(word)}){')' * n}" for phrases, tag, word, n in leaves)
    return " ".join(parts) + "\n"


def conllu_text(parse: Parse) -> str:
    arcs = parse.dependencies
    rows = zip(arcs.words, arcs.tags, parse.tree.tags, arcs.heads, parse.relations, strict=True)
    lines = (
        f"{i}\t{word}\t_\t{tag}\t{penn_tag}\t_\t{head}\t{relation}\t_\t_\n"
        for i, (word, tag, penn_tag, head, relation) in enumerate(rows, 1)
    )
    return "".join(lines) + "\n"


def written(parse: Parse) -> tuple[str, str] | None:
    """Both texts, or None if one of them would read back as another sentence or tree."""
    brackets, columns = bracket_text(parse.tree), conllu_text(parse)
    try:
        tree = parse_tree(brackets)
        arcs = list(read_conll(enumerate(columns.split("\n"), 1), "<sentence>", 10))
    except FormatError:
        return None
    read = (tree.surface, _spans(tree), arcs)
    meant = (parse.dependencies.words, _spans(parse.tree), [parse.dependencies])
    return (brackets, columns) if read == meant else None


def _spans(tree: Tree) -> list[tuple[int, int]]:
    return [(start, end) for _, start, end in tree.phrases]


def _safe(text: str) -> str:
    return text.replace("(", "-LRB-").replace(")", "-RRB-")
