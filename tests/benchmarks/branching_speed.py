"""How fast trees are decoded and swept, as ratios within one run.

    python tests/benchmarks/branching_speed.py [MODEL]

With a model, such as google-bert/bert-base-cased, its audit is timed beside its forward passes.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from treebias.api import audit
from treebias.branching.chance_work import score_parsers
from treebias.branching.languages import Language
from treebias.core.extraction import by_length
from treebias.core.features import random_values
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring

sys.path.append(str(Path(__file__).parents[1]))
import plain_parsers


def timed(work):
    began = time.perf_counter()
    result = work()
    return result, time.perf_counter() - began


def decoding(name, lengths):
    parser, plain, rng = PARSERS[name], plain_parsers.BY_NAME[name], np.random.default_rng(0)
    groups = [
        random_values(parser.takes, len(numbers), n, rng) for n, numbers in by_length(lengths)
    ]
    as_lists = [matrix for group in groups for matrix in group.tolist()]

    def decode():
        return [parser.decode(group, parser.draws(*group.shape[:2], rng)) for group in groups]

    decode()  # compiles, if this is the first run
    rows, ours = timed(decode)
    trees, theirs = timed(lambda: [plain(matrix) for matrix in as_lists])
    assert sorted(map(tuple, np.concatenate(rows)[:, 1:])) == sorted(s for t in trees for s in t)
    print(f"{parser.name}: {theirs / ours:.0f} times plain Python ({ours:.3f} s, {theirs:.1f} s)")


def auditing(name):
    """With the model in the hub's cache, and an empty cache of features."""
    from treebias.branching.audit import cache
    from treebias.branching.models import LanguageModel

    load, forward = LanguageModel.load, []

    def timed_model(*source):
        network = (model := load(*source)).network

        def timed_network(*arguments):
            result, seconds = timed(lambda: network(*arguments))
            forward.append(seconds)
            return result

        model.network = timed_network
        return model

    LanguageModel.load = timed_model
    with tempfile.TemporaryDirectory() as folder:
        cache.cache_dir = lambda: Path(folder)
        audit(model=name, sentences=2)  # loads the compiled parsers
        for first, second, sentences in (
            ("dist", "attnspan", None),
            ("mart", "symmetric-mart", 30),
        ):
            forward.clear()
            _, total = timed(partial(audit, model=name, parser=first, sentences=sentences))
            passes = sum(forward)
            _, again = timed(partial(audit, model=name, parser=second, sentences=sentences))
            print(
                f"{name}, {first}: {total / passes:.2f} times its {passes:.0f} s of forward passes"
            )
            print(
                f"then {second}, on cached features: {again:.1f} s, or {again / total:.0%} of that"
            )


if __name__ == "__main__":
    english, reading = timed(lambda: Language.load("English", "ptb-sample").gold)
    for parser_name in ("mart", "attnspan"):
        decoding(parser_name, english.brackets.lengths)
    _, table = timed(lambda: score_parsers(None, english, Scoring(), 10))
    print(f"Table 2, English, 10 seeds: {table:.1f} s, after {reading:.1f} s of reading")
    for model_name in sys.argv[1:]:
        auditing(model_name)
