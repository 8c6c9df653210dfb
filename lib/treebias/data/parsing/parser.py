"""Stanza's two parsers over the same sentences, many at a time, and their trees as text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from treebias.core.errors import FormatError, InputError
from treebias.core.trees import DependencyTree, Tree
from treebias.data.parsing.models import PROCESSORS, has_models, how_to_get, models_folder
from treebias.data.trees.brackets import parse_tree
from treebias.data.trees.conll import read_conll

MAX_WORDS = 100

# Ju et al.'s: ten plain characters or more, from a letter or digit to . ! or ?.
FILTER = re.compile(r"""[A-Za-z0-9][A-Za-z0-9 .,;:!?'"()-]{8,}[.!?]""")


class Parse(NamedTuple):
    brackets: str
    conllu: str
    tree: Tree
    dependencies: DependencyTree


class Parser:
    """Never downloads. Unless it is to `split` them, each paragraph is taken as one sentence."""

    def __init__(self, folder: Path, split: bool = True) -> None:
        import stanza

        from treebias.engine.devices import best_device

        on_gpu = best_device().type == "cuda"
        try:
            self.pipeline = stanza.Pipeline(
                "en",
                str(folder),
                processors=PROCESSORS,
                download_method=None,
                logging_level="CRITICAL",
                use_gpu=on_gpu,
                tokenize_no_ssplit=not split,
                constituency_batch_size=200,
            )
        except Exception as error:  # torch.load raises whatever a damaged file leads it to
            said = str(error).strip().partition("\n")[0]
            raise InputError(f"{folder}: cannot load Stanza's models: {said}") from None

    def parse(
        self, paragraphs: Sequence[str], max_words: int, filtered: bool, dropped: Counter[str]
    ) -> list[Parse]:
        """The sentences that both parsers manage, in order. The others are counted by cause."""
        from stanza.resources.common import logging_level_context

        with logging_level_context("CRITICAL", None):  # it logs pages about each failure
            sentences = []
            for sentence in _in_halves(self._sentences, paragraphs, dropped):
                words = [word.text for word in sentence.words]
                if filtered and not FILTER.fullmatch(sentence.text):
                    dropped["filtered"] += 1
                elif len(words) > max_words or "<UNK>" in words:  # Stanza's for a huge word
                    dropped["too_long"] += 1
                else:
                    sentences.append(sentence)
            # In two stages, so that a retry repeats only the one that failed.
            for stage in ("pos,lemma,depparse", "constituency"):
                sentences = _in_halves(partial(self._annotate, stage), sentences, dropped)
        parses = _in_halves(lambda own: list(map(written, own)), sentences, dropped)
        dropped["unwritable"] += parses.count(None)
        return [parse for parse in parses if parse]

    def _sentences(self, paragraphs: Sequence[str]) -> list[Any]:
        documents = self.pipeline.bulk_process(paragraphs, processors="tokenize")
        return [sentence for document in documents for sentence in document.sentences]

    def _annotate(self, processors: str, sentences: Sequence[Any]) -> list[Any]:
        import stanza

        document = stanza.Document([])
        document.sentences = list(sentences)
        document.num_tokens = sum(len(sentence.tokens) for sentence in sentences)
        document.num_words = sum(len(sentence.words) for sentence in sentences)
        self.pipeline(document, processors=processors)
        return list(sentences)


@lru_cache(maxsize=1)
def load_parser(folder: Path, checksum: str = "", split: bool = True) -> Parser:
    """Once in a process. The `checksum` tells new models in the same folder from the old."""
    return Parser(folder, split)


def parse_sentence(text: str, models: Path | None) -> tuple[Tree, DependencyTree]:
    """Both trees of `text`, which is taken as one sentence and not filtered."""
    if not has_models(models):
        raise InputError(how_to_get(models))
    if not text.split():
        raise InputError("the sentence has no words")
    dropped: Counter[str] = Counter()
    parser = load_parser(models_folder(models), split=False)
    if not (parses := parser.parse([" ".join(text.split())], MAX_WORDS, False, dropped)):
        too_long = f"it has more than {MAX_WORDS} words, or a huge word"
        reason = too_long if dropped["too_long"] else "Stanza gives no trees that can be written"
        raise InputError(f"cannot parse {text[:60]!r}: {reason}")
    return replace(parses[0].tree, words=parses[0].tree.surface), parses[0].dependencies


def _in_halves(
    work: Callable[[Sequence[Any]], list[Any]], items: Sequence[Any], dropped: Counter[str]
) -> list[Any]:
    """One bad item fails a whole call of Stanza, so a failed call is tried again in halves."""
    if not items:
        return []
    try:
        return work(items)
    except Exception as error:
        if len(items) == 1:
            # A full or broken device is not the sentence's fault.
            if re.search("memory|cuda|cudnn|cublas", repr(error), re.I):
                raise
            dropped["failed"] += 1
            return []
    middle = len(items) // 2
    return _in_halves(work, items[:middle], dropped) + _in_halves(work, items[middle:], dropped)


def written(sentence: Any) -> Parse | None:
    """None if our readers would take either text for other words than the sentence's."""
    brackets = _bracketed(sentence.constituency) + "\n"
    rows = [
        f"{i}\t{w.text}\t_\t{w.upos or 'X'}\t{w.xpos or '_'}\t_\t{w.head}\t{w.deprel}\t_\t_\n"
        for i, w in enumerate(sentence.words, 1)
    ]
    conllu = "".join(rows) + "\n"
    try:
        tree = parse_tree(brackets)
        arcs = next(read_conll(enumerate(conllu.split("\n"), 1), "<sentence>"))
    except FormatError:
        return None
    is_same = tree.surface == arcs.words == tuple(word.text for word in sentence.words)
    return Parse(brackets, conllu, tree, arcs) if is_same else None


def _bracketed(node: Any) -> str:
    """Stanza's own printing can be ambiguous."""
    label: str = node.label.replace("(", "-LRB-").replace(")", "-RRB-")
    return f"({label} {' '.join(map(_bracketed, node.children))})" if node.children else label
