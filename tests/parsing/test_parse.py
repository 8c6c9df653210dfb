"""From raw text to treebanks, with the real Stanza and tiny models."""

import gzip
import hashlib
import json
import pickle
import shutil
import sys
import textwrap
import tracemalloc
from collections import Counter
from itertools import repeat

import pyarrow
import pytest
from pyarrow.parquet import write_table

from file_server import serving
from support import run
from tiny_stanza import gold, tiny_models, unseen_sentences
from treebias.corpora import wikipedia
from treebias.corpora.treebanks import read_treebank, split_treebank
from treebias.errors import FormatError, InputError
from treebias.jobs.paths import jobs_dir
from treebias.jobs.workspace import Workspace
from treebias.parsing import corpus as parsing
from treebias.parsing import shards
from treebias.parsing.corpus import parse_text
from treebias.parsing.documents import MAX_CHARACTERS, find_sources, paragraphs
from treebias.parsing.models import find_models, has_models, models_folder
from treebias.parsing.parser import Parser, parse_sentence, passes_filter
from treebias.parsing.pieces import cut
from treebias.parsing.writing import Parse, bracket_text, written
from treebias.trees import DependencyTree, Phrase, Tree, parse_tree

FORMALISMS = ("constituency", "dependency")


def prose(n, each=3):
    """n paragraphs that pass the filter."""
    plain = [s for s in unseen_sentences(900) if passes_filter(s) and '"' not in s]
    return [" ".join(plain[each * i : each * (i + 1)]) for i in range(n)]


def saved(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def read(*sources):
    return list(paragraphs(find_sources(sources)))


def letters(folder):
    """Both treebanks' words, which must be the same, without the spaces."""
    trees, arcs = (read_treebank(folder, formalism) for formalism in FORMALISMS)
    sentences = [tree.surface for tree in trees]
    assert sentences == [tree.words for tree in arcs]
    return ["".join(words).replace(" ", "") for words in sentences]


def joined(lines):
    return "".join(lines).replace(" ", "")


@pytest.fixture
def ran(monkeypatch):
    """The jobs that were run. They run in this process, as each worker would import Stanza anew."""
    jobs_run = []

    def run_here(jobs):
        spaces = [Workspace(jobs_dir(), job) for job in jobs]
        jobs_run.extend(space.job for space in spaces if not space.record())
        return {space.job.key: space.run() for space in spaces}

    monkeypatch.setattr(parsing, "run_jobs", run_here)
    return jobs_run


@pytest.fixture
def own_models(tmp_path):
    return shutil.copytree(tiny_models(), tmp_path / "models")


def test_a_folder_is_read_whatever_its_files_look_like(tmp_path, capsys):
    saved(tmp_path / "a.txt", ["One  thing.", "", "\tTwo\u2028things. "])
    (tmp_path / "b.TXT").write_bytes("\ufeffThrée.\r\n\r\nFour.".encode())
    (tmp_path / "c.txt.gz").write_bytes(gzip.compress(b"Five.\n"))
    write_table(pyarrow.table({"text": ["Six.\n\nSeven.", None]}), tmp_path / "d.PARQUET")
    saved(tmp_path / "e" / "no extension", ["Eight."])
    (tmp_path / "empty.txt").touch()
    (tmp_path / "Thumbs.db").write_bytes(b"\xd0\xcf\0\0")
    for stray in ("README.md", ".hidden", "trees/00000.mrg"):
        saved(tmp_path / stray, ["Not this."])
    expected = ["One thing.", "Two things.", "Thrée.", "Four.", "Five.", "Six.", "Seven.", "Eight."]
    assert read(tmp_path) == expected
    assert "README.md, Thumbs.db, trees/00000.mrg" in capsys.readouterr().err
    (tmp_path / "wide").write_text("Nine.", encoding="utf-16")
    with pytest.raises(FormatError, match="wide:1: encoding: the file is UTF-16"):
        read(tmp_path)


@pytest.mark.parametrize("width", [40, 72, 120])
def test_wrapped_lines_are_joined(tmp_path, width):
    text = prose(30, each=6)
    blocks = [textwrap.fill(p, width, break_on_hyphens=False) + "\n" for p in text]
    assert read(saved(tmp_path / "wrapped", blocks)) == text


def test_lines_that_are_not_wrapped_stay_apart(tmp_path):
    sentences = unseen_sentences(300)
    for lines in (sentences, [s.lower().rstrip(". ") for s in sentences], prose(50)):
        assert read(saved(tmp_path / "lines", lines)) == lines


def test_a_huge_line_is_divided_between_sentences(tmp_path):
    line = " ".join(["Owls hunt 3.5 mice."] * 2000)
    parts = read(saved(tmp_path / "long", [line, "x" * 25_000]))
    assert max(map(len, parts)) <= MAX_CHARACTERS
    assert (" ".join(parts[:-3]), "".join(parts[-3:])) == (line, "x" * 25_000)
    assert all(part.endswith("mice.") for part in parts[:-3])


def test_cutting_takes_no_more_memory_for_more_text(tmp_path):
    def peak(lines):
        path = saved(tmp_path / "text", repeat("Owls hunt mice at night. " * 4, lines))
        tracemalloc.start()
        pieces = cut(paragraphs([path]), tmp_path / "pieces", 20_000, None)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert sum(piece.words for piece in pieces) == 20 * lines
        return most

    assert peak(30_000) < 1.2 * peak(3_000)


def test_the_filter():
    for kept in ("Owls hunt.", "Do owls (of all birds) hunt?", '12 say: "it\'s mid-May"; go!'):
        assert passes_filter(kept)
    for dropped in ("Owls fly.", "Owls hunt mice", '"Owls" hunt.', "Owls hunt café.", "Owls = 12."):
        assert not passes_filter(dropped)


def test_gold_trees_are_written_as_they_were_read():
    for tree, _ in gold():
        assert parse_tree(bracket_text(tree)) == tree


@pytest.mark.parametrize(
    ("word", "tag", "survives"),
    [
        *[(word, "SYM", True) for word in ("(", "f(x)", ":-)", "\\", "#", "_", "*", "{")],
        ("(", "-LRB-", True),
        ("10 000", "CD", True),
        ("10 000", "JJ", False),
        ("-LRB-", "NN", False),
        ("a\\/b", "NN", False),
        ("a\tb", "NN", False),
        ("0", "-NONE-", False),
        ("*", "NP", False),
    ],
)
def test_only_what_reads_back_is_written(word, tag, survives):
    words = (word, "too")
    tree = Tree(words, (tag, "RB"), (Phrase("ROOT", 0, 2), Phrase("NP", 0, 1)))
    texts = written(Parse(tree, DependencyTree(words, (0, 1), ("X", "ADV")), ("root", "dep")))
    assert (texts is not None) == survives
    if texts:
        assert parse_tree(texts[0]).surface == words
        assert texts[1].split("\t")[1] == word


def test_one_sentence_gets_the_trees_that_stanza_gives(capfd):
    text = "Owls hunt. The market\nfell, analysts said."
    tree, arcs = parse_sentence(text, tiny_models())
    assert capfd.readouterr().err == ""
    (sentence,) = Parser(tiny_models(), split=False).pipeline(text).sentences
    assert tree == parse_tree(str(sentence.constituency))
    assert arcs.words == tree.words
    assert list(arcs.heads) == [word.head for word in sentence.words]
    for bad, message in [(" ", "no words"), ("so " * 101, "more than 100 words")]:
        with pytest.raises(InputError, match=message):
            parse_sentence(bad, tiny_models())


def test_text_becomes_two_treebanks_with_the_same_sentences(tmp_path, ran, capsys):
    text = [*prose(8), "He wrote f(x) \\ and :-) at the café"]
    source, out = saved(tmp_path / "text.txt", text), tmp_path / "out"
    counts = parse_text([source], out, tiny_models(), shard_words=100, filtered=False)
    assert "".join(letters(out)) == joined(text)
    assert capsys.readouterr().err == ""
    assert Counter(counts) == Counter(kept=len(letters(out)))
    names = [f"{i:05}{suffix}" for i in range(len(ran)) for suffix in (".conllu", ".mrg")]
    assert len(ran) > 1
    assert sorted(path.name for path in out.glob("[!.]*")) == names
    assert "pos/tiny" in shards.manifest(out)["models"]["packages"]
    assert text[0].encode() not in pickle.dumps(ran[0])


def test_dropped_sentences_are_counted_by_cause(tmp_path, ran):
    bad = ["Prices rose at the café.", "Rates fell" + " and fell" * 10 + ".", "x" * 2000 + "."]
    text = ["Prices rose sharply.", *bad, "The -LRB- mark fell.", "The market fell."]
    source = saved(tmp_path / "text", text)
    counts = parse_text([source], tmp_path / "out", tiny_models(), max_words=15, shard_words=1)
    assert counts == {"kept": 2, "filtered": 1, "too_long": 2, "failed": 0, "unwritable": 1}
    assert letters(tmp_path / "out") == ["Pricesrosesharply.", "Themarketfell."]
    assert len(shards.shard_files(tmp_path / "out")) == 4
    with pytest.raises(InputError, match=r"no sentence is left \(1 filtered\).*--no-filter"):
        parse_text([saved(tmp_path / "café", bad[:1])], tmp_path / "none", tiny_models())


def test_a_sentence_that_stanza_gives_up_on_goes_from_both_parses(tmp_path, own_models, ran, capfd):
    import torch

    # A parser that piles phrases on every word, and so runs out of moves in a long sentence.
    path = own_models / "en" / "constituency" / "tiny.pt"
    model = torch.load(path, weights_only=True)
    weights, moves = model["params"]["model"], model["params"]["transitions"]
    *_, last = sorted(name for name in weights if name.startswith("output_layers"))
    weights[last].zero_()
    liking = {"CloseConstituent": 3.0, "OpenConstituent(('NP',))": 2.0, "Shift": 1.0}
    weights[last.replace("weight", "bias")] = torch.tensor([liking.get(m, 0.0) for m in moves])
    model["params"]["unary_limit"] = 10
    torch.save(model, path)

    short, long = ["Prices rose.", "The market fell.", "Rates fell."], "It fell" + " again" * 40
    source = saved(tmp_path / "text", [long, *short[:2], long, short[2]])
    counts = parse_text([source], tmp_path / "out", own_models, filtered=False)
    assert (counts["kept"], counts["failed"]) == (3, 2)
    assert "".join(letters(tmp_path / "out")) == joined(short)
    assert capfd.readouterr().err == ""


def test_a_stopped_run_is_unreadable_and_resumes(tmp_path, ran, monkeypatch):
    text, out = prose(4, each=1), tmp_path / "out"
    source, run_here = saved(tmp_path / "text", text), parsing.run_jobs

    def stopped(jobs):
        run_here(jobs[:3])
        raise KeyboardInterrupt

    parse_text([source], out, tiny_models(), shard_words=1, words=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(parsing, "run_jobs", stopped)
        parse_text([source], out, tiny_models(), shard_words=1)
    for formalism in FORMALISMS:
        with pytest.raises(FormatError, match="unfinished"):
            split_treebank(out, formalism)
    counts = parse_text([source], out, tiny_models(), shard_words=1)
    assert [job.labels["piece"] for job in ran] == [0, 1, 2, 3]
    assert "".join(letters(out)) == joined(text)

    (out / "00001.conllu").unlink()
    assert parse_text([source], out, tiny_models(), shard_words=1) == counts
    shutil.rmtree(jobs_dir())
    assert parse_text([source], out, tiny_models(), shard_words=1) == counts
    assert ("".join(letters(out)), len(ran)) == (joined(text), 4)


def test_jobs_follow_content_and_no_stale_shard_stays(tmp_path, ran, own_models, capsys):
    text, out = prose(3, each=1), tmp_path / "out"
    parse_text([saved(tmp_path / "a", text)], tmp_path / "first", tiny_models(), shard_words=1)
    source = saved(tmp_path / "b", text)
    parse_text([source], out, own_models, shard_words=1)
    parse_text([saved(source, text[1:])], out, own_models, shard_words=1)
    assert ("".join(letters(out)), len(ran)) == (joined(text[1:]), 3)
    assert "its trees are replaced" in capsys.readouterr().err
    with (own_models / "en" / "pretrain" / "tiny.pt").open("ab") as file:
        file.write(b"\0")
    assert find_models(own_models).digest != find_models(tiny_models()).digest


def test_other_files_and_other_text_are_left_alone(tmp_path, ran):
    first, second = (saved(tmp_path / f"{i}.txt", [line]) for i, line in enumerate(prose(2, 1)))
    parse_text([first], tmp_path / "out", tiny_models())
    with pytest.raises(InputError, match="holds the trees of other text"):
        parse_text([second], tmp_path / "out", tiny_models())
    assert "".join(letters(tmp_path / "out")) == joined(read(first))
    theirs = saved(tmp_path / "theirs" / "00000.mrg", ["(S (NN mine))"])
    for out, message in [(theirs.parent, "other files, such as 00000"), (theirs, "not a folder")]:
        with pytest.raises(InputError, match=message):
            parse_text([first], out, tiny_models())
    assert list(theirs.parent.iterdir()) == [theirs]


def test_bad_input_is_refused_before_any_work(tmp_path, ran, own_models, monkeypatch):
    source, out = saved(tmp_path / "text", ["Prices rose sharply."]), tmp_path / "out"
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "nothing"))
    (own_models / "en" / "pretrain" / "tiny.pt").unlink()
    for sources, models, options, message in [
        (["wikipeda"], tiny_models(), {}, "wikipeda: no such file"),
        ([saved(tmp_path / "blank", [""])], tiny_models(), {}, "blank: there is no text"),
        ([source], tiny_models(), {"shard_words": 0}, "shard_words must be at least 1"),
        ([source], own_models, {}, "treebias data stanza"),
        ([source], None, {}, "(?s)treebias data stanza.*TREEBIAS_DATA_SOURCE is local"),
    ]:
        with pytest.raises(InputError, match=message):
            parse_text(sources, out, models, **options)
    assert not out.exists()
    with pytest.raises(InputError, match="treebias data stanza"):
        parse_sentence("Owls hunt.", None)
    (own_models / "en" / "pretrain" / "tiny.pt").write_bytes(b"cut off")
    with pytest.raises(InputError, match="cannot load Stanza's models"):
        parse_sentence("Owls hunt.", own_models)


def test_wikipedia_is_parsed_once(tmp_path, ran, own_models, monkeypatch):
    text = prose(3, each=1)
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    words = len(" ".join(text).split())
    stand_ins = parsing.wikipedia_jobs(600_000, own_models)
    assert len({job.key for job in stand_ins}) == 3
    assert sum(job.cost for job in stand_ins) == 600_000 / parsing.WORDS_PER_SECOND
    assert not parsing.is_wikipedia_parsed(words, own_models)
    assert not (tmp_path / "cache").exists()

    wikipedia.folder().mkdir(parents=True)
    articles = pyarrow.table({"text": [text[0], "\n\n".join(text[1:])]})
    write_table(articles, wikipedia.folder() / "train-00000-of-00041.parquet")
    out = parsing.parsed_wikipedia(words, own_models)  # the second file is never asked for
    assert "".join(letters(out)) == joined(text)
    for needless in (wikipedia.folder(), own_models):
        shutil.rmtree(needless)
    assert parsing.parsed_wikipedia(words, own_models) == out
    assert [job.key for job in parsing.wikipedia_jobs(words, own_models)] == [ran[0].key]


def test_the_default_folder_is_stanzas():
    from stanza.resources.common import DEFAULT_MODEL_DIR

    assert str(models_folder(None)) == DEFAULT_MODEL_DIR


DOWNLOAD = """
from treebias.errors import InputError
from treebias.parsing.models import download_models, has_models
for _ in range(3):
    try:
        download_models(None)
    except InputError as error:
        print(str(error)[:26], end=": ")
    print(has_models(None))
"""


def test_stanza_downloads_its_models_and_a_damaged_one_is_fetched_again(tmp_path):
    from stanza import __resources_version__

    class FirstDamaged(dict):
        def get(self, path, default):
            damaged = path == "/en/pretrain/tiny.pt" and server.fetched.count(path) == 1
            return b"damaged" if damaged else super().get(path, default)

    files, folder = FirstDamaged(), tmp_path / "models"
    resources = json.loads((tiny_models() / "resources.json").read_bytes())
    for path in tiny_models().glob("en/*/tiny.pt"):
        body = files[f"/en/{path.parent.name}/tiny.pt"] = path.read_bytes()
        resources["en"][path.parent.name]["tiny"]["md5"] = hashlib.md5(body).hexdigest()
    # Stanza cannot download a pipeline without a lemmatizer's file.
    resources["en"]["lemma"] = {"identity": {"md5": hashlib.md5(b"").hexdigest()}}
    files["/en/lemma/identity.pt"] = b""
    with serving(files) as server:
        resources["url"] = server.url + "/{lang}/{filename}"
        files[f"/resources_{__resources_version__}.json"] = json.dumps(resources).encode()
        stanza = {"STANZA_RESOURCES_URL": server.url, "STANZA_MODEL_URL": "default"}
        stanza |= {"STANZA_RESOURCES_DIR": folder, "TREEBIAS_DATA_SOURCE": "auto"}
        done = run([sys.executable, "-c", DOWNLOAD], **stanza)
    assert done.stdout.splitlines() == ["cannot get Stanza's models: False", "True", "True"]
    assert server.fetched.count("/en/pos/tiny.pt") == 1
    assert has_models(folder)
    assert find_models(folder).digest == find_models(tiny_models()).digest


@pytest.mark.slow
def test_from_raw_text_to_a_pretrained_model(tmp_path):
    from treebias.api import compare_pretraining

    source, out = saved(tmp_path / "text.txt", prose(150)), tmp_path / "out"
    assert parse_text([source], out, tiny_models(), shard_words=2000)["kept"] == len(letters(out))
    overrides = {f"{formalism}_treebank": out for formalism in FORMALISMS}
    arms = ["constituency", "arc"]
    comparison = compare_pretraining(baselines=arms, scale="smoke", overrides=overrides, seeds=[0])
    perplexities = {arm: value for arm, value, *_ in comparison.summary().itertuples(index=False)}
    assert list(perplexities) == arms
    assert 1 < min(perplexities.values()) < max(perplexities.values()) < float("inf")
