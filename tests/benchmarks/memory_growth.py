"""Peak resident memory with a corpus, and with ten times as much of it.

    python tests/benchmarks/memory_growth.py

Each stage runs in a new process, from files to one whole epoch of batches. The corpora are the
catalogue's, repeated: so the words grow tenfold and the distinct words do not. The larger treebank
is encoded by jobs, whose processes are not counted.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from treebias.core.text import TextStream
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import corpus_files
from treebias.data.corpora.text import load_text
from treebias.data.token_files import load_tokens
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid


def write(folder, stage, times):
    if stage == "text":
        content = "\n".join(load_text(["gutenberg", "brown"]).paragraphs["train"]).encode()
    else:
        content = b"".join(file.read_bytes() for file in corpus_files(CATALOGUE["ptb-sample"]))
        times *= 13  # for more than two shards
    (folder / "corpus").mkdir()
    for name in ["dev", "test", *(f"train{number}" for number in range(times))]:
        (folder / "corpus" / name).write_bytes(content)


def work(stage, folder):
    grid = Grid(get_scale("laptop", {"text": folder, "constituency_treebank": folder}))
    if stage == "text":
        (space := Workspace(jobs_dir(), grid.text_job)).run()
        tokens = load_tokens(space.output, "train")
        count, batches = len(tokens), TextStream(tokens, 128, 512, seed=0)
    else:
        structure = grid.structure("constituency")
        count, batches = structure.train.tokens, structure.batches(128, 512, 500, seed=0)
    for step in range(count // 128 // 512):
        batches(step)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(count, peak / (2**20 if sys.platform == "darwin" else 2**10))


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(work(*sys.argv[1:]))
    for stage in ("text", "shapes"):
        peaks = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), stage, times)
                command = [sys.executable, __file__, stage, str(Path(folder, "corpus"))]
                said = subprocess.check_output(command, env=os.environ | {"TREEBIAS_JOBS": folder})
            tokens, peak = map(float, said.split())
            peaks.append(peak)
            print(
                f"{stage}: {tokens / 1e6:.1f}M tokens, {peak:.0f} MB, {peak / peaks[0]:.2f} times"
            )
