"""TIGER-XML, whose phrases are nodes joined by edges and need not be contiguous."""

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
from treebias.data.trees.leaves import WRAPPERS, too_large
from treebias.engine import limits

_DECLARATION = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""")
# Expat would drop the `&auml;` from a word, trusting that a DTD elsewhere defines it.
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)\w+;|<!ENTITY")
_INSIDE = {"s": [], "t": ["s"], "nt": ["s"], "edge": ["s", "nt"]}  # all else is passed over


@dataclass(slots=True, eq=False)
class _Element:
    name: str
    attributes: dict[str, str]
    line: int
    children: list["_Element"] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.attributes.get("pos" if self.name == "t" else "cat") or "--"


def read_tiger(stream: BufferedReader, file: str) -> Iterator[tuple[Tree | None, int]]:
    """Each tree, or None for one of empty elements, and its count of discontinuous phrases."""
    parser = expat.ParserCreate()
    stack: list[_Element] = []
    sentences: list[_Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if name not in _INSIDE:
            return
        element = _Element(name, attributes, parser.CurrentLineNumber)
        if [outer.name for outer in stack] != _INSIDE[name]:
            raise FormatError(file, element.line, "malformed_node", f"<{name}> cannot stand here")
        if stack:
            stack[-1].children.append(element)
            if len(stack[-1].children) > limits.BRACKETS:
                raise too_large(file, stack[0].line)
        stack.append(element)

    def end(name: str) -> None:
        if name in _INSIDE and (element := stack.pop()).name == "s":
            sentences.append(element)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    try:
        for text in _decoded(stream, file):
            parser.Parse(text, not text)
            yield from (_tree(sentence, file) for sentence in sentences)
            sentences.clear()
    except expat.ExpatError as error:
        raise FormatError(file, error.lineno, "broken_xml", expat.ErrorString(error.code)) from None


def _decoded(stream: BufferedReader, file: str) -> Iterator[str]:
    """The lines in the declared encoding, of which expat knows few, and then an empty text."""
    declared = _DECLARATION.match(head := stream.peek())  # a byte order mark overrules it
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = declared[1].decode() if declared else "UTF-16" if is_wide else "UTF-8"
    number = 1
    try:
        "<".encode(encoding)  # refuses codecs that are not for text
        for line in codecs.iterdecode(stream, encoding):
            if 0 in line.encode():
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


def _tree(sentence: _Element, file: str) -> tuple[Tree | None, int]:
    if not (terminals := [node for node in sentence.children if node.name == "t"]):
        raise FormatError(file, sentence.line, "no_terminals", "this sentence has no <t>")
    if len(terminals) > limits.WORDS:
        raise too_large(file, sentence.line)
    leaves = [node for node in terminals if node.label != "-NONE-"]
    for leaf in leaves:
        if not leaf.attributes.get("word"):
            raise FormatError(file, leaf.line, "missing_word", "this <t> has no word")
    parents = _parents(sentence, file)
    below: dict[_Element, list[_Element]] = {node: [] for node in sentence.children}
    for child, parent in parents.items():
        below[parent].append(child)
    try:
        bottom_up = list(TopologicalSorter(below).static_order())
    except CycleError as error:
        detail = "the edges from this phrase lead back to it"
        raise FormatError(file, error.args[1][0].line, "edge_cycle", detail) from None
    if not leaves:
        return None, 0

    virtual = {node for node in below if node not in parents and node.label.upper() in WRAPPERS}
    # Words outside every phrase, as punctuation is, leave no gap in a phrase around them.
    attached = (leaf in parents and parents[leaf] not in virtual for leaf in leaves)
    before = list(accumulate(attached, initial=0))
    extents = {leaf: (i, i + 1, 1, 1) for i, leaf in enumerate(leaves)}  # start, end, words, levels
    kept, left_out = [], 0
    for node in bottom_up:
        if node not in virtual and (own := [extents[n] for n in below[node] if n in extents]):
            starts, ends, sizes, levels = zip(*own, strict=True)
            start, end, size, height = min(starts), max(ends), sum(sizes), max(levels) + 1
            if height > limits.LEVELS:
                raise too_large(file, sentence.line)
            extents[node] = start, end, size, height
            if size == before[end] - before[start]:
                kept.append(Phrase(node.label, start, end))
            else:
                left_out += 1
    kept.reverse()  # a unary chain then goes top-down, and the stable sort keeps that
    kept.sort(key=lambda phrase: (phrase.start, -phrase.end))
    words, tags = zip(*((leaf.attributes["word"], leaf.label) for leaf in leaves), strict=True)
    root = Phrase("ROOT", 0, len(words))
    return Tree(words, tags, (root, *kept), f"{file}:{sentence.line}"), left_out


def _parents(sentence: _Element, file: str) -> dict[_Element, _Element]:
    nodes: dict[str, _Element] = {}
    for node in sentence.children:
        if not (name := node.attributes.get("id") or node.attributes.get("xml:id")):
            raise FormatError(file, node.line, "malformed_node", "this node has no id")
        if nodes.setdefault(name, node) is not node:
            detail = f"the id {name[:40]!r} is also on line {nodes[name].line}"
            raise FormatError(file, node.line, "duplicate_id", detail)
    parents: dict[_Element, _Element] = {}
    for node in sentence.children:
        for edge in node.children:
            if not (child := nodes.get(name := edge.attributes.get("idref", ""))):
                detail = f"no node of this sentence has the id {name[:40]!r}"
                raise FormatError(file, edge.line, "unknown_id", detail)
            if parents.setdefault(child, node) is not node:
                detail = f"{name[:40]!r} is also in the phrase on line {parents[child].line}"
                raise FormatError(file, edge.line, "two_parents", detail)
    return parents
