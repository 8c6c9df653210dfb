"""This reads TIGER-XML, whose phrases are nodes joined by edges and need not be contiguous."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from io import BufferedReader
from itertools import accumulate
from xml.parsers import expat

from treebias.core.errors import FormatError
from treebias.core.trees import Phrase, Tree
from treebias.data.trees.leaves import WRAPPERS
from treebias.data.trees.refusals import too_large
from treebias.engine import limits

_DECLARATION = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""")
# Expat would drop the `&auml;` from a word, trusting that a DTD elsewhere defines it.
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)\w+;|<!ENTITY")
# Only sentences, terminals, nonterminals and edges are read. Each must stand inside these others.
_INSIDE = {"s": [], "t": ["s"], "nt": ["s"], "edge": ["s", "nt"]}


@dataclass(slots=True, eq=False)
class _Element:
    name: str
    attributes: dict[str, str]
    line: int
    children: list["_Element"] = field(default_factory=list)

    @property
    def label(self) -> str:
        attribute = "pos" if self.name == "t" else "cat"
        return self.attributes.get(attribute) or "--"


def read_tiger(stream: BufferedReader, file: str) -> Iterator[tuple[Tree | None, int]]:
    """Yield each tree, with the number of its phrases that are left out because they have a gap.

    The tree is None if the sentence has only empty elements.
    """
    parser = expat.ParserCreate()
    open_elements: list[_Element] = []
    sentences: list[_Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if name not in _INSIDE:
            return
        element = _Element(name, attributes, parser.CurrentLineNumber)
        if [outer.name for outer in open_elements] != _INSIDE[name]:
            detail = (
                f"<{name}> cannot stand here; close each <s> before the next, and put each <t> "
                "and <nt> in an <s>, and each <edge> in an <nt>"
            )
            raise FormatError(file, element.line, "malformed_node", detail)
        if open_elements:
            siblings = open_elements[-1].children
            siblings.append(element)
            if len(siblings) > limits.BRACKETS:
                raise too_large(file, open_elements[0].line)
        open_elements.append(element)

    def end(name: str) -> None:
        if name in _INSIDE:
            element = open_elements.pop()
            if name == "s":
                sentences.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    try:
        for text in _decoded(stream, file):
            is_last = not text
            parser.Parse(text, is_last)
            for sentence in sentences:
                yield _tree(sentence, file)
            sentences.clear()
    except expat.ExpatError as error:
        detail = f"{expat.ErrorString(error.code)}; check that the file is whole, and mend its XML"
        raise FormatError(file, error.lineno, "broken_xml", detail) from None


def _decoded(stream: BufferedReader, file: str) -> Iterator[str]:
    """Yield the file's lines, and then an empty text. We decode, as expat knows few encodings."""
    encoding = _encoding(stream.peek())
    number = 1
    try:
        "<".encode(encoding)  # this refuses codecs that are not for text
        for line in codecs.iterdecode(stream, encoding):
            if 0 in line.encode():  # `encode` itself refuses half of a surrogate pair
                raise UnicodeError
            if entity := _ENTITY.search(line):
                detail = f"entities are not expanded; write the text itself for {entity[0][:40]}"
                raise FormatError(file, number, "xml_entity", detail)
            yield line
            number += line.count("\n")
    except (LookupError, UnicodeError):
        detail = (
            f"this cannot be read as {encoding[:40]}; declare its encoding, or save it as UTF-8"
        )
        raise FormatError(file, number, "encoding", detail) from None
    yield ""


def _encoding(head: bytes) -> str:
    """Give the encoding that a file declares. A byte order mark before that overrules it."""
    if declared := _DECLARATION.match(head):
        return declared[1].decode()
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "UTF-16"
    return "UTF-8"


def _tree(sentence: _Element, file: str) -> tuple[Tree | None, int]:
    """Build the tree of one <s>, and count the phrases that are left out for having a gap."""
    leaves = _leaves(sentence, file)
    parents = _parents(sentence, file)
    children: dict[_Element, list[_Element]] = {node: [] for node in sentence.children}
    for child, parent in parents.items():
        children[parent].append(child)
    try:
        bottom_up = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        cycle = error.args[1]
        detail = "the edges from this phrase lead back to it; remove the edge that points upward"
        raise FormatError(file, cycle[0].line, "edge_cycle", detail) from None
    if not leaves:
        return None, 0

    wrappers = {node for node in children if node not in parents and node.label.upper() in WRAPPERS}
    # Words outside every phrase, as punctuation is, leave no gap in a phrase around them.
    is_attached = (leaf in parents and parents[leaf] not in wrappers for leaf in leaves)
    attached_before = list(accumulate(is_attached, initial=0))
    # The extent of a node is its start, its end, its number of words and its height.
    extents = {leaf: (place, place + 1, 1, 1) for place, leaf in enumerate(leaves)}
    phrases = []
    discontinuous = 0
    for node in bottom_up:
        child_extents = [extents[child] for child in children[node] if child in extents]
        if not child_extents or node in wrappers:
            continue
        starts, ends, sizes, heights = zip(*child_extents, strict=True)
        start, end, size, height = min(starts), max(ends), sum(sizes), max(heights) + 1
        if height > limits.LEVELS:
            raise too_large(file, sentence.line)
        extents[node] = start, end, size, height
        if size == attached_before[end] - attached_before[start]:
            phrases.append(Phrase(node.label, start, end))
        else:
            discontinuous += 1

    phrases.reverse()  # a unary chain then goes top-down, and the stable sort keeps that
    phrases.sort(key=lambda phrase: (phrase.start, -phrase.end))
    words = tuple(leaf.attributes["word"] for leaf in leaves)
    tags = tuple(leaf.label for leaf in leaves)
    root = Phrase("ROOT", 0, len(words))
    return Tree(words, tags, (root, *phrases), f"{file}:{sentence.line}"), discontinuous


def _leaves(sentence: _Element, file: str) -> list[_Element]:
    """List the terminals of a sentence that are not empty elements."""
    terminals = [node for node in sentence.children if node.name == "t"]
    if not terminals:
        detail = "this sentence has no <t>; add one for each word, or delete the sentence"
        raise FormatError(file, sentence.line, "no_terminals", detail)
    if len(terminals) > limits.WORDS:
        raise too_large(file, sentence.line)
    leaves = [node for node in terminals if node.label != "-NONE-"]
    for leaf in leaves:
        if not leaf.attributes.get("word"):
            detail = 'this <t> has no word; give it one, as in word="Haus"'
            raise FormatError(file, leaf.line, "missing_word", detail)
    return leaves


def _parents(sentence: _Element, file: str) -> dict[_Element, _Element]:
    """Follow the edges of a sentence, to find the phrase that each node belongs to."""
    by_id: dict[str, _Element] = {}
    for node in sentence.children:
        node_id = node.attributes.get("id") or node.attributes.get("xml:id")
        if not node_id:
            detail = f'this <{node.name}> has no id; give it one, as in id="s1_1"'
            raise FormatError(file, node.line, "malformed_node", detail)
        if node_id in by_id:
            detail = f"the id {node_id[:40]!r} is also on line {by_id[node_id].line}; change one"
            raise FormatError(file, node.line, "duplicate_id", detail)
        by_id[node_id] = node

    parents: dict[_Element, _Element] = {}
    for node in sentence.children:
        for edge in node.children:
            child_id = edge.attributes.get("idref", "")
            child = by_id.get(child_id)
            if child is None:
                detail = f"no node of this sentence has the id {child_id[:40]!r}; correct the idref"
                raise FormatError(file, edge.line, "unknown_id", detail)
            if parents.setdefault(child, node) is not node:
                detail = (
                    f"{child_id[:40]!r} is also in the phrase on line {parents[child].line}; "
                    "delete one of its two edges, or make it a <secedge>"
                )
                raise FormatError(file, edge.line, "two_parents", detail)
    return parents
