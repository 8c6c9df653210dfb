"""Stanza's two parsers read the same sentences, many at a time, and their trees become text."""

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

# Ju et al. keep sentences of ten plain characters or more, from a letter or digit to . ! or ?.
FILTER = re.compile(r"""[A-Za-z0-9][A-Za-z0-9 .,;:!?'"()-]{8,}[.!?]""")


class Parse(NamedTuple):
    """A parse has both trees of one sentence, as text for a file and as our readers read that."""

    brackets: str
    conllu: str
    tree: Tree
    dependencies: DependencyTree


class Parser:
    """This runs Stanza with the models in a folder, and never downloads any.

    Unless it is to `split` paragraphs into sentences, it takes each paragraph as one sentence.
    """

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
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{folder}: cannot load Stanza's models ({cause}). If they are damaged or were "
                "made for another version of Stanza, fetch them again with `treebias data stanza`."
            ) from None

    def parse(
        self, paragraphs: Sequence[str], max_words: int, filtered: bool, dropped: Counter[str]
    ) -> list[Parse]:
        """Give the sentences that both parsers manage, and count the others in `dropped`."""
        from stanza.resources.common import logging_level_context

        with logging_level_context("CRITICAL", None):  # it logs pages about each failure
            sentences = []
            for sentence in _in_halves(self._sentences, paragraphs, dropped):
                words = [word.text for word in sentence.words]
                if filtered and not FILTER.fullmatch(sentence.text):
                    dropped["filtered"] += 1
                elif len(words) > max_words or "<UNK>" in words:  # <UNK> replaces a huge word
                    dropped["too_long"] += 1
                else:
                    sentences.append(sentence)
            # There are two stages, so that a retry repeats only the one that failed.
            for stage in ("pos,lemma,depparse", "constituency"):
                sentences = _in_halves(partial(self._annotate, stage), sentences, dropped)
        parses = _in_halves(lambda batch: list(map(written, batch)), sentences, dropped)
        dropped["unwritable"] += parses.count(None)
        return [parse for parse in parses if parse]

    def _sentences(self, paragraphs: Sequence[str]) -> list[Any]:
        """Divide paragraphs into Stanza's sentences, and those into words."""
        documents = self.pipeline.bulk_process(paragraphs, processors="tokenize")
        return [sentence for document in documents for sentence in document.sentences]

    def _annotate(self, processors: str, sentences: Sequence[Any]) -> list[Any]:
        """Run these processors on sentences that are already divided into words."""
        import stanza

        document = stanza.Document([])
        document.sentences = list(sentences)
        document.num_tokens = sum(len(sentence.tokens) for sentence in sentences)
        document.num_words = sum(len(sentence.words) for sentence in sentences)
        self.pipeline(document, processors=processors)
        return list(sentences)


@lru_cache(maxsize=1)
def load_parser(folder: Path, checksum: str = "", split: bool = True) -> Parser:
    """Load the models once in a process. The `checksum` tells new ones in the same folder apart."""
    return Parser(folder, split)


def parse_sentence(text: str, models: Path | None) -> tuple[Tree, DependencyTree]:
    """Give both trees of `text`, which is taken as one sentence and is not filtered."""
    if not has_models(models):
        raise InputError(how_to_get(models))
    if not text.split():
        raise InputError("the sentence has no words. Type one in English.")
    dropped: Counter[str] = Counter()
    parser = load_parser(models_folder(models), split=False)
    parses = parser.parse([" ".join(text.split())], MAX_WORDS, filtered=False, dropped=dropped)
    if dropped["too_long"]:
        raise InputError(
            f"cannot parse {text[:60]!r}: it has more than {MAX_WORDS} words, or a huge word. "
            "Shorten it."
        )
    if not parses:
        raise InputError(
            f"cannot parse {text[:60]!r}: Stanza gives no usable trees for it. Reword it, or leave "
            "out any unusual symbols."
        )
    tree = parses[0].tree
    return replace(tree, words=tree.surface), parses[0].dependencies


def _in_halves(
    work: Callable[[Sequence[Any]], list[Any]], items: Sequence[Any], dropped: Counter[str]
) -> list[Any]:
    """Do the work on all the items but those that make it fail, which are counted as `dropped`.

    One bad item fails a whole call of Stanza, so a failed call is tried again in halves.
    """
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
    """Write both trees of one of Stanza's sentences, unless they would read back as other words."""
    brackets = _bracketed(sentence.constituency) + "\n"
    rows = []
    for number, word in enumerate(sentence.words, 1):
        tags = f"{word.upos or 'X'}\t{word.xpos or '_'}"
        rows.append(f"{number}\t{word.text}\t_\t{tags}\t_\t{word.head}\t{word.deprel}\t_\t_\n")
    conllu = "".join(rows) + "\n"
    try:
        tree = parse_tree(brackets)
        arcs = next(read_conll(enumerate(conllu.split("\n"), 1), "<sentence>"))
    except FormatError:
        return None
    is_same = tree.surface == arcs.words == tuple(word.text for word in sentence.words)
    return Parse(brackets, conllu, tree, arcs) if is_same else None


def _bracketed(node: Any) -> str:
    """Write one of Stanza's trees as brackets. Its own way of printing them can be ambiguous."""
    label: str = node.label.replace("(", "-LRB-").replace(")", "-RRB-")
    if not node.children:
        return label
    return f"({label} {' '.join(map(_bracketed, node.children))})"
