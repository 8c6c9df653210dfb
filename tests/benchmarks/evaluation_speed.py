"""How fast the BabyLM items are scored, beside minicons (`pip install minicons`) in the same run.

python tests/benchmarks/evaluation_speed.py DATA [MODEL]
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from minicons.scorer import IncrementalLMScorer

from treebias.core.sampling import evenly
from treebias.evaluation.items import read_items
from treebias.evaluation.layout import task_files
from treebias.evaluation.scorer import load_scorer

ITEMS = {"blimp_filtered": 400, "entity_tracking": 20}
BATCHES = {"blimp_filtered": 64, "entity_tracking": 10}  # texts in one of minicons' batches


def timed(work, *arguments):
    began = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def ours(scorer, items):
    requests = (scorer.requests(item.candidates, scorer.tokenizer.bos_token_id) for item in items)
    return np.concatenate(list(scorer.score(requests, len(items))))


def theirs(scorer, items, batch):
    texts, scores = [candidate for item in items for candidate in item.candidates], []
    options = {"reduction": lambda values: values.sum().item(), "bos_token": True}
    for start in range(0, len(texts), batch):
        contexts, ends = zip(*texts[start : start + batch], strict=True)
        if any(contexts):
            scores += scorer.conditional_score(
                [c.rstrip() for c in contexts], list(ends), **options
            )
        else:
            scores += scorer.sequence_score(list(ends), **options)
    return np.array(scores)


if __name__ == "__main__":
    data, name = Path(sys.argv[1]), (*sys.argv[2:], "distilbert/distilgpt2")[0]
    tasks = {t: evenly(read_items(t, task_files(data, t)), size) for t, size in ITEMS.items()}
    scorer = load_scorer(name)
    ours(scorer, tasks["blimp_filtered"][:1])  # the first call also tries out prefix sharing
    found = {task: timed(ours, scorer, items) for task, items in tasks.items()}
    other = IncrementalLMScorer(scorer.model, tokenizer=scorer.tokenizer)
    for task, items in tasks.items():
        (our_scores, seconds, peak), (scores, slow, more) = (
            found[task],
            timed(theirs, other, items, BATCHES[task]),
        )
        print(
            f"{task}, {len(items)} items: {slow / seconds:.1f} times as fast ({seconds:.1f} s, "
            f"{slow:.1f} s), scores within {np.abs(our_scores - scores).max():.1g}, "
            f"{peak / more:.0%} of the peak memory"
        )
