"""How fast trees are decoded and swept, as ratios within one run.

    python tests/benchmarks/branching_speed.py [MODEL]

With a model, such as google-bert/bert-base-cased, its impact is timed beside a plain loop, and its
audit beside its forward passes.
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
from treebias.core.features import random_values, unlikeness
from treebias.core.parsers import PARSERS, mart, symmetric_mart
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


def plain_impact(model, words, layer):
    """For each word, run one batch in which every word in turn is masked too."""
    import torch

    tokens, word_of_token = map(torch.from_numpy, model.encode(words, special_tokens=True))
    is_in_word = word_of_token == torch.arange(len(words))[:, None]
    rows = []
    for word, is_in_this_word in enumerate(is_in_word):
        masked = tokens.where(~(is_in_word | is_in_this_word), model.tokenizer.mask_token_id)
        with torch.inference_mode():
            states, _ = model.network(masked, torch.ones_like(masked), False)
        pooled = states[layer - 1][:, is_in_this_word].mean(1)
        rows.append((pooled - pooled[word]).norm(dim=-1))
    return torch.stack(rows).numpy()


def impact(name, gold, layer=7):
    """Both sides use the same matrix products, so only the work that is saved counts."""
    from treebias.branching.models import LanguageModel

    model = LanguageModel.load(name)
    model.impact(["a", "b"], depth=layer)
    for length in (8, 22):
        words = next(words for words in gold.words if len(words) == length)
        expected, plain = timed(partial(plain_impact, model, words, layer))
        _, every_layer = timed(partial(model.impact, words))
        layers, ours = timed(partial(model.impact, words, depth=layer))
        for parser in (mart, symmetric_mart):
            assert parser(unlikeness(layers[-1])) == parser(unlikeness(expected))
        print(
            f"impact on {length} words: {plain / ours:.1f} times a plain loop for layer {layer}, "
            f"and {plain / every_layer:.1f} times for all the layers, with the same trees"
        )


def auditing(name):
    """With the model in the hub's cache, and an empty cache of features."""
    from treebias.branching import feature_cache as cache
    from treebias.branching import models
    from treebias.branching.models import LanguageModel

    load, forward = LanguageModel.load, []

    def counted(function):
        def timed_function(*arguments):
            result, seconds = timed(lambda: function(*arguments))
            forward.append(seconds)
            return result

        return timed_function

    def timed_model(*source):
        model = load(*source)
        model.network = counted(model.network)
        return model

    models.first_states = counted(models.first_states)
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
        impact(model_name, english)
        auditing(model_name)
