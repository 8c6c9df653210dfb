"""The commands that fetch, parse, read and encode corpora."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from treebias.cli.options import TREEBANK, Device, JobsDir, Sbatch, Slurm, Workers, place_jobs
from treebias.core.errors import InputError, unknown_name
from treebias.core.trees import Sentence, Tree
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.fetch import fetch, is_cached, local_copies
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.parsing.models import MEGABYTES, download_models, has_models
from treebias.data.trees.treebank import Treebank
from treebias.engine import limits
from treebias.engine.jobs.messages import aligned, note
from treebias.engine.jobs.paths import cache_dir

_BUNDLE_SCALES = ("laptop", "smoke")


def data(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Fetch these.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Fetch the small treebanks and texts.")
    ] = False,
    bundle: Annotated[
        Path | None,
        Option(metavar="DIR", help="Gather corpora and trained models here, for a class."),
    ] = None,
    scale: Annotated[
        str | None, Option(help="Of the bundle's models: laptop (the default) or smoke.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Copy a bundle into the cache.")
    ] = None,
) -> None:
    """List the corpora, after fetching those named; or make a bundle, or take one in."""
    known = [*CATALOGUE, *RELEASES, wikipedia.NAME, "stanza"]
    for name in names or []:
        if name not in known:
            raise unknown_name("corpus", name, known)
        if bundle and name not in CATALOGUE:
            raise InputError(f"a bundle cannot hold {name}, only these: {', '.join(CATALOGUE)}")
    if scale and not bundle:
        raise InputError("--scale goes with --bundle")
    if scale not in (None, *_BUNDLE_SCALES):
        raise unknown_name("scale for a bundle:", scale, _BUNDLE_SCALES)
    if source:
        from treebias.classroom.bundle import take_bundle

        counts = take_bundle(source.expanduser())
        note(f"Took in {counts['corpora']} packages of corpora and {counts['jobs']} finished jobs.")
    corpora = [name for name, corpus in CATALOGUE.items() if everything and corpus.kind != "task"]
    for name in [*corpora, *(names or [])]:
        _fetch(name)
    if bundle:
        from treebias.classroom.bundle import make_bundle
        from treebias.presets.scales import get_scale

        print(make_bundle(bundle.expanduser().absolute(), get_scale(scale or "laptop")))
        return
    print(aligned([("name", "kind", "download", "here", "licence"), *map(_row, names or known)]))
    note(f"Corpora are kept in {cache_dir() / 'corpora'}")


def _fetch(name: str) -> None:
    if name in CATALOGUE:
        fetch(CATALOGUE[name].package)
    elif name in RELEASES:
        RELEASES[name].fetch()
    elif name == wikipedia.NAME:
        next(wikipedia.articles())  # the first file; parsing fetches as many more as it reads
    else:
        download_models(None)


def _row(name: str) -> tuple[str, ...]:
    if corpus := CATALOGUE.get(name):
        package = corpus.package
        here = "yes" if is_cached(package) else "unchecked" if any(local_copies(package)) else "no"
        return name, corpus.kind, f"{package.megabytes:g} MB", here, corpus.licence
    if release := RELEASES.get(name):
        here = "yes" if release.here() else "no"
        return name, release.kind, f"~{release.megabytes} MB", here, release.licence
    if name == wikipedia.NAME:
        here = f"{count} files" if (count := len(wikipedia.files_here())) else "no"
        return name, "text", f"~{wikipedia.MEGABYTES_PER_FILE} MB a file", here, wikipedia.LICENCE
    return name, "models", f"~{MEGABYTES} MB", "yes" if has_models(None) else "no", "Apache 2.0"


def parse(
    text: Annotated[
        list[str], Argument(metavar="TEXT...", help="Files, folders, or the name wikipedia.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the shards.")],
    models: Annotated[
        Path | None, Option(metavar="DIR", help="Stanza's models. Default: its own folder.")
    ] = None,
    words: Annotated[int | None, Option(min=1, help="Stop after so many words.")] = None,
    shard_words: Annotated[int, Option(min=1, help="Words of text in a shard.")] = 250_000,
    max_words: Annotated[int, Option(min=1, help="Drop longer sentences.")] = 100,
    filtered: Annotated[
        bool, Option("--filter/--no-filter", help="Keep only what the authors' filter keeps.")
    ] = False,
    workers: Workers = None,
    jobs: JobsDir = None,
    device: Device = None,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
) -> None:
    """Parse raw English with Stanza, into shards of bracketed and CoNLL-U trees."""
    from treebias.data.parsing.corpus import parse_text

    place_jobs(workers, jobs, device, slurm, sbatch)
    counts = parse_text(
        text,
        out,
        models,
        words=words,
        shard_words=shard_words,
        max_words=max_words,
        filtered=filtered,
    )
    print(aligned([(outcome, str(count)) for outcome, count in counts.items()]))


def read(treebank: Annotated[str, Argument(help=TREEBANK)]) -> None:
    """Print a JSON line for each sentence: its words, with spans or heads."""
    for tree in _sentences(read_treebank(treebank)):
        line: dict[str, object] = {"words": tree.words}
        if not isinstance(tree, Tree):
            line["heads"] = tree.heads
        else:
            line["spans"] = tree.spans
            if tree.surface != tree.words:
                line["surface"] = tree.surface
        # JSON allows these in a string, but many tools would end the line there.
        text = json.dumps(line, ensure_ascii=False)
        print(text.translate({c: f"\\u{c:04x}" for c in (0x85, 0x2028, 0x2029)}))


def encode(
    encoding: Annotated[
        str, Option(metavar="NAME", help="An arm, such as arc or copying, or module:name.")
    ],
    treebank: Annotated[str | None, Argument(help=TREEBANK)] = None,
    seed: Annotated[int, Option(min=0, help="Fixes the ids.")] = 0,
    lines: Annotated[
        int | None, Option(min=1, help="Stop after so many. A generator then needs no treebank.")
    ] = None,
    length: Annotated[
        int, Option(min=1, max=limits.CONTEXT, help="Tokens in a generator's line.")
    ] = 512,
) -> None:
    """Print a line of ids for each sentence."""
    from treebias.core.sampling import random_for
    from treebias.core.shape_batches import STRUCTURE_VOCABULARY, draw_ids
    from treebias.pretraining.arms import find_encoding
    from treebias.pretraining.control_shapes import HU_DYCK, HU_IDS

    chosen, rng = find_encoding(encoding), random_for(seed, "encode")
    source = None if chosen.source == "generator" else chosen.source
    sentences: Iterable[Any] = range(lines or 0)
    if (trees := chosen.treebank if treebank is None else treebank) is not None:
        sentences = islice(_sentences(read_treebank(trees, source)), lines)
    elif source or not lines:
        raise InputError(f"{chosen.name} needs a TREEBANK{'' if source else ' or --lines'}")
    labels: dict[str, int] = {}
    vocabulary = HU_IDS if encoding == HU_DYCK else STRUCTURE_VOCABULARY
    for tree in sentences:
        shapes = (
            chosen.encode([tree], labels=labels)
            if source
            else chosen.generate(1, length, rng, labels=labels)
        )
        print(*draw_ids(shapes, rng, vocabulary, chosen.ids).tolist())


def _sentences(treebank: Treebank) -> Iterator[Sentence]:
    yield from treebank
    if treebank.empty_trees:
        note(f"Trees skipped because they hold no word: {treebank.empty_trees}")
    if treebank.discontinuous_phrases:
        note(f"Phrases left out as discontinuous: {treebank.discontinuous_phrases}")
