"""How fast trees are decoded and swept, as ratios within one run.

    python tests/benchmarks/branching_speed.py [MODEL]

With a model, such as google-bert/bert-base-cased, the sweep is timed beside its forward passes.
"""

import sys
import time
from pathlib import Path

import numpy as np

from treebias.branching.chance import by_length
from treebias.branching.chance_work import score_parsers
from treebias.branching.extraction import scores_of
from treebias.branching.features import random_values
from treebias.branching.languages import Language
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import Scoring

sys.path.append(str(Path(__file__).parents[1]))
import plain_parsers


def timed(work):
    began = time.perf_counter()
    result = work()
    return result, time.perf_counter() - began


def decoding(name, lengths):
    parser, plain, rng = PARSERS[name], plain_parsers.BY_NAME[name], np.random.default_rng(0)
    groups = [random_values(parser.takes, len(own), n, rng) for n, own in by_length(lengths)]
    as_lists = [matrix for group in groups for matrix in group.tolist()]

    def decode():
        return [parser.decode(group, parser.draws(*group.shape[:2], rng)) for group in groups]

    decode()  # compiles, if this is the first run
    rows, ours = timed(decode)
    trees, theirs = timed(lambda: [plain(matrix) for matrix in as_lists])
    assert sorted(map(tuple, np.concatenate(rows)[:, 1:])) == sorted(s for t in trees for s in t)
    print(f"{parser.name}: {theirs / ours:.0f} times plain Python ({ours:.3f} s, {theirs:.1f} s)")


def sweeping(name, gold):
    from treebias.branching.models import LanguageModel

    model, forward, brackets = LanguageModel.load(name), [], gold.brackets
    network = model.network

    def timed_network(*arguments):
        result, seconds = timed(lambda: network(*arguments))
        forward.append(seconds)
        return result

    def sweep():
        return scores_of(model.sweep(gold.words, False, "mean", 0), brackets, Scoring())

    model.sweep(gold.words[:1], False, "mean", 0)  # loads the compiled parsers
    model.network = timed_network
    scores, total = timed(sweep)
    print(
        f"{name}: pooling, decoding and scoring {len(scores)} choices on {len(gold)} sentences "
        f"add {total / sum(forward) - 1:.1%} to {sum(forward):.1f} s of forward passes"
    )


if __name__ == "__main__":
    english, reading = timed(lambda: Language.load("English", "ptb-sample").gold)
    for parser_name in ("mart", "attnspan"):
        decoding(parser_name, english.brackets.lengths)
    _, table = timed(lambda: score_parsers(None, english, Scoring(), 10))
    print(f"Table 2, English, 10 seeds: {table:.1f} s, after {reading:.1f} s of reading")
    for model_name in sys.argv[1:]:
        sweeping(model_name, english.only(range(0, len(english), 10)))
