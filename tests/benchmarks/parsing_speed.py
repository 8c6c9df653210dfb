"""Parsing in bulk, beside one call of Stanza for each sentence.

    python tests/benchmarks/parsing_speed.py [MODEL_FOLDER]

Without a folder it takes the tests' tiny models. Bulk parsing gets whole paragraphs, and also
writes out and checks its trees. Neither side filters, and loading the models is not timed.
"""

import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from tiny_stanza import tiny_models, unseen_sentences
from treebias.data.parsing.parser import MAX_WORDS, Parser

SENTENCES, ROUNDS = 400, 3


def in_bulk(parser, sentences):
    paragraphs = [" ".join(sentences[i : i + 4]) for i in range(0, len(sentences), 4)]
    parser.parse(paragraphs, MAX_WORDS, False, Counter())


def one_by_one(parser, sentences):
    for sentence in sentences:
        with suppress(AssertionError):  # the constituency parser gave up
            parser.pipeline(sentence)


def seconds(way, parser, sentences):
    began = time.perf_counter()
    way(parser, sentences)
    return time.perf_counter() - began


if __name__ == "__main__":
    torch.set_num_threads(1)
    parser = Parser(Path(sys.argv[1]) if sys.argv[1:] else tiny_models())
    sentences = unseen_sentences(SENTENCES)
    words = sum(len(sentence.split()) for sentence in sentences)
    in_bulk(parser, sentences[:20])
    ways = (in_bulk, one_by_one)
    rounds = [[seconds(way, parser, sentences) for way in ways] for _ in range(ROUNDS)]
    bulk, single = map(min, zip(*rounds, strict=True))
    print(
        f"{parser.pipeline.device}: {words / bulk:,.0f} words/s in bulk, {words / single:,.0f} "
        f"one by one: {single / bulk:.1f} times"
    )
