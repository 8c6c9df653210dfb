"""TIGER-XML, whose phrases are nodes joined by edges and need not be contiguous."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from itertools import accumulate
from xml.parsers import expat

from treebias.errors import FormatError
from treebias.trees.lines import HEAD_BYTES, wide_encoding
from treebias.trees.types import MAX_BRACKETS, MAX_LEVELS, MAX_WORDS, WRAPPERS, Phrase, Tree

_DECLARATION = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""")
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)(\w+);")


def read_tiger(stream: BufferedReader, file: str) -> Iterator[tuple[Tree | None, int]]:
    """Each tree, or None for one of empty elements, and its count of discontinuous phrases."""
    handler = _Handler(file)
    for text in _decoded(stream, file):
        try:
            handler.parser.Parse(text or "", text is None)
        except expat.ExpatError as error:
            detail = expat.ErrorString(error.code) if text else "the file ends too early"
            raise FormatError(file, error.lineno, "broken_xml", detail) from None
        yield from handler.finished
        handler.finished.clear()


def _decoded(stream: BufferedReader, file: str) -> Iterator[str | None]:
    """Blocks of text, then None. Decoded here because expat knows few encodings."""
    head = stream.peek(HEAD_BYTES)
    declared = _DECLARATION.match(head)  # no match after a byte order mark, which overrules it
    encoding = wide_encoding(head) or (declared[1].decode() if declared else "UTF-8")
    if 0 in head[:2] and not wide_encoding(head):
        detail = "the file is UTF-16 or UTF-32 without a byte order mark; save it as UTF-8"
        raise FormatError(file, 1, "encoding", detail)
    line = 1
    try:
        "<".encode(encoding)  # refuses codecs that are not for text
        decoder = codecs.getincrementaldecoder(encoding)()
        while block := stream.read(HEAD_BYTES):
            (text := decoder.decode(block)).encode()  # UTF-7 lets half a character through
            yield text
            line += text.count("\n")
        decoder.decode(b"", final=True)
    except LookupError:
        raise FormatError(file, 1, "encoding", f"unknown encoding {encoding[:40]!r}") from None
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        detail = f"this is not {encoding}; name the file's encoding in its XML declaration"
        raise FormatError(file, line, "encoding", detail) from None
    yield None


@dataclass(slots=True, eq=False)
class _Node:
    label: str  # a terminal's tag, or a phrase's category
    line: int
    word: str = ""
    edges: list[tuple[str, int]] = field(default_factory=list)  # the child's id, the edge's line
    children: list["_Node"] = field(default_factory=list)
    parent: "_Node | None" = None
    depth: int = 0


class _Handler:
    """Collects each `<s>`. Secondary edges, like all other elements, are passed over."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.finished: list[tuple[Tree | None, int]] = []
        self.graph: _Graph | None = None
        self.phrase: _Node | None = None
        self.has_doctype = False
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.EntityDeclHandler = self._refuse_entity
        self.parser.StartDoctypeDeclHandler = self._doctype

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if name not in ("s", "t", "nt", "edge"):
            return
        line = self.parser.CurrentLineNumber
        identifier = attributes.get("id") or attributes.get("xml:id", "")
        if name == "s" and not self.graph:
            self.graph = _Graph(self.file, line)
        elif name == "t" and self.graph and not self.phrase:
            if self.has_doctype:
                self._check_entities()
            tag, word = attributes.get("pos") or "--", attributes.get("word", "")
            if not word and tag != "-NONE-":
                raise FormatError(self.file, line, "missing_word", "this <t> has no word")
            self.graph.add(identifier, _Node(tag, line, word), is_terminal=True)
        elif name == "nt" and self.graph and not self.phrase:
            self.phrase = _Node(attributes.get("cat") or "--", line)
            self.graph.add(identifier, self.phrase, is_terminal=False)
        elif name == "edge" and self.graph and self.phrase:
            self.phrase.edges.append((attributes.get("idref", ""), line))
            self.graph.limit(len(self.phrase.edges), MAX_BRACKETS, "edges")
        else:
            raise FormatError(self.file, line, "malformed_node", f"<{name}> cannot stand here")

    def _end(self, name: str) -> None:
        if name == "nt":
            self.phrase = None
        elif name == "s" and self.graph:
            self.finished.append(self.graph.tree())
            self.graph = None

    def _doctype(self, *_: object) -> None:
        self.has_doctype = True

    def _check_entities(self) -> None:
        """Expat would drop the `&auml;` from a word, trusting that a DTD elsewhere defines it."""
        element = (self.parser.GetInputContext() or b"").partition(b">")[0]
        if entity := _ENTITY.search(element.decode(errors="replace")):
            self._refuse_entity(entity[1])

    def _refuse_entity(self, name: str, *_: object) -> None:
        detail = f"entities are not expanded; write the text of {name[:40]!r} in its place"
        raise FormatError(self.file, self.parser.CurrentLineNumber, "xml_entity", detail)


class _Graph:
    """One sentence's nodes."""

    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.nodes: dict[str, _Node] = {}
        self.terminals: list[_Node] = []

    def add(self, identifier: str, node: _Node, is_terminal: bool) -> None:
        if not identifier:
            raise FormatError(self.file, node.line, "malformed_node", "this node has no id")
        if first := self.nodes.get(identifier):
            detail = f"the id {identifier[:40]!r} is also on line {first.line}"
            raise FormatError(self.file, node.line, "duplicate_id", detail)
        self.nodes[identifier] = node
        if is_terminal:
            self.terminals.append(node)
        self.limit(len(self.terminals), MAX_WORDS, "words")
        self.limit(len(self.nodes), MAX_BRACKETS, "nodes")

    def limit(self, count: int, limit: int, what: str) -> None:
        if count > limit:
            detail = f"the sentence that starts here has more than {limit:,} {what}"
            raise FormatError(self.file, self.line, "too_large", detail)

    def tree(self) -> tuple[Tree | None, int]:
        if not self.terminals:
            raise FormatError(self.file, self.line, "no_terminals", "this sentence has no <t>")
        self._link()
        nodes = self._top_down()
        leaves = [node for node in self.terminals if node.label != "-NONE-"]
        if not leaves:
            return None, 0
        # Words outside every phrase, as punctuation is, leave no gap in a phrase around them.
        attached = [leaf.parent is not None and not _is_virtual(leaf.parent) for leaf in leaves]
        attached_before = list(accumulate(attached, initial=0))
        extents = {leaf: (i, i + 1, 1) for i, leaf in enumerate(leaves)}  # start, end, words
        kept, left_out = [], 0
        for node in reversed(nodes):
            below = [extents[child] for child in node.children if child in extents]
            if not below or _is_virtual(node):
                continue
            starts, ends, sizes = zip(*below, strict=True)
            start, end, size = extents[node] = min(starts), max(ends), sum(sizes)
            if size == attached_before[end] - attached_before[start]:
                kept.append(Phrase(node.label, start, end))
            else:
                left_out += 1
        kept.reverse()  # a unary chain goes top-down, and the stable sort keeps that
        kept.sort(key=lambda phrase: (phrase.start, -phrase.end))
        words, tags = zip(*((leaf.word, leaf.label) for leaf in leaves), strict=True)
        root = Phrase("ROOT", 0, len(words))
        return Tree(words, tags, (root, *kept), f"{self.file}:{self.line}"), left_out

    def _link(self) -> None:
        for node in self.nodes.values():
            for identifier, line in node.edges:
                if not (child := self.nodes.get(identifier)):
                    detail = f"no node of this sentence has the id {identifier[:40]!r}"
                    raise FormatError(self.file, line, "unknown_id", detail)
                if child.parent is None:
                    child.parent = node
                    node.children.append(child)
                elif child.parent is not node:
                    detail = (
                        f"{identifier[:40]!r} is also in the phrase on line {child.parent.line}"
                    )
                    raise FormatError(self.file, line, "two_parents", detail)

    def _top_down(self) -> list[_Node]:
        nodes = [node for node in self.nodes.values() if not node.parent]
        for node in nodes:  # grows as it goes
            self.limit(node.depth + 1, MAX_LEVELS, "levels")
            for child in node.children:
                child.depth = node.depth + 1
                nodes.append(child)
        if len(nodes) < len(self.nodes):
            # What no top node reaches hangs from a cycle; enough steps upward end on it.
            node = next(node for node in self.nodes.values() if node.parent and not node.depth)
            for _ in self.nodes:
                node = node.parent or node
            detail = "the edges from this phrase lead back to it"
            raise FormatError(self.file, node.line, "edge_cycle", detail)
        return nodes


def _is_virtual(node: _Node) -> bool:
    return node.parent is None and node.label.upper() in WRAPPERS
