"""Raw text becomes treebanks, with the real Stanza and tiny models."""

import hashlib
import json
import pickle
import shutil
import tracemalloc
from collections import Counter
from functools import partial
from itertools import repeat
from types import SimpleNamespace

import pyarrow
import pytest
from pyarrow.parquet import write_table

from file_server import serving
from tiny_stanza import gold, tiny_models, unseen_sentences
from treebias.core.errors import FormatError, InputError
from treebias.core.trees import Phrase, Tree
from treebias.data.corpora import wikipedia
from treebias.data.corpora.treebanks import read_treebank, split_treebank
from treebias.data.parsing import corpus as parsing
from treebias.data.parsing.corpus import parse_text
from treebias.data.parsing.documents import paragraphs
from treebias.data.parsing.models import download_models, find_models, has_models, models_folder
from treebias.data.parsing.parser import FILTER, Parser, parse_sentence, written
from treebias.data.parsing.pieces import cut
from treebias.data.trees.brackets import parse_tree
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace

FORMALISMS = ("constituency", "dependency")


def prose(n, each=3):
    """Give n paragraphs that pass the filter."""
    plain = [s for s in unseen_sentences(900) if FILTER.fullmatch(s) and '"' not in s]
    return [" ".join(plain[each * i : each * (i + 1)]) for i in range(n)]


def saved(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def letters(folder):
    """Give each sentence without its spaces, and check that both treebanks have the same."""
    trees, arcs = (read_treebank(folder, formalism) for formalism in FORMALISMS)
    sentences = [tree.surface for tree in trees]
    assert sentences == [tree.words for tree in arcs]
    return ["".join(words).replace(" ", "") for words in sentences]


def joined(lines):
    return "".join(lines).replace(" ", "")


@pytest.fixture
def ran(monkeypatch):
    """List the jobs that are run. They run here, as each worker would import Stanza anew."""
    jobs_run = []

    def run_here(jobs):
        spaces = [Workspace(jobs_dir(), job) for job in jobs]
        jobs_run.extend(space.job for space in spaces if not space.record())
        return {space.job.key: space.run() for space in spaces}

    monkeypatch.setattr(parsing, "run_jobs", run_here)
    return jobs_run


@pytest.fixture
def copied_models(tmp_path):
    return shutil.copytree(tiny_models(), tmp_path / "models")


def test_cutting_takes_no_more_memory_for_more_text(tmp_path):
    def peak(lines):
        path = saved(tmp_path / "text", repeat("Owls hunt mice at night. " * 4, lines))
        tracemalloc.start()
        pieces = list(cut(paragraphs([path]), tmp_path / "pieces", 20_000, None))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert sum(piece.words for piece in pieces) == 20 * lines
        return most

    assert peak(12_000) < 1.2 * peak(3_000)


def test_the_filter():
    for kept in ("Owls hunt.", "Do owls (of all birds) hunt?", '12 say: "it\'s mid-May"; go!'):
        assert FILTER.fullmatch(kept)
    for dropped in ("Owls fly.", "Owls hunt mice", '"Owls" hunt.', "Owls hunt café.", "Owls = 12."):
        assert not FILTER.fullmatch(dropped)


def as_stanza_gives(tree, heads):
    """Make a sentence that has these trees, in the form that Stanza gives it."""
    nodes = [
        [SimpleNamespace(label=tag, children=[SimpleNamespace(label=word, children=[])])]
        for tag, word in zip(tree.tags, tree.words, strict=True)
    ]
    for label, start, end in reversed(tree.phrases):
        children = [node for at_word in nodes[start:end] for node in at_word]
        nodes[start:end] = [[] for _ in range(start, end)]
        nodes[start] = [SimpleNamespace(label=label, children=children)]
    words = [
        SimpleNamespace(text=word, upos="X", xpos=tag, head=head, deprel="dep")
        for word, tag, head in zip(tree.words, tree.tags, heads, strict=True)
    ]
    return SimpleNamespace(constituency=nodes[0][0], words=words)


def test_gold_trees_are_written_as_they_were_read():
    for tree, arcs in gold()[::5]:
        parse = written(as_stanza_gives(tree, arcs.heads))
        assert (parse_tree(parse.brackets), parse.dependencies.heads) == (tree, arcs.heads)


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
    parse = written(as_stanza_gives(tree, (0, 1)))
    assert (parse is not None) == survives
    if parse:
        assert parse_tree(parse.brackets).surface == words
        assert parse.conllu.split("\t")[1] == word


def test_one_sentence_gets_the_trees_that_stanza_gives(capfd):
    text = "Owls hunt. The market\nfell, analysts said."
    tree, arcs = parse_sentence(text, tiny_models())
    assert capfd.readouterr().err == ""
    (sentence,) = Parser(tiny_models(), split=False).pipeline(text).sentences
    assert tree == parse_tree(str(sentence.constituency))
    assert arcs.words == tree.words
    assert list(arcs.heads) == [word.head for word in sentence.words]
    assert "(" in parse_sentence("Owls ( of all birds ) hunt.", tiny_models())[0].words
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
    assert "pos/tiny" in json.loads((out / ".parsed.json").read_bytes())["models"]["packages"]
    assert text[0].encode() not in pickle.dumps(ran[0])


def test_dropped_sentences_are_counted_by_cause(tmp_path, ran):
    bad = ["Prices rose at the café.", "Rates fell" + " and fell" * 10 + ".", "x" * 2000 + "."]
    text = ["Prices rose sharply.", *bad, "The -LRB- mark fell.", "The market fell."]
    source = saved(tmp_path / "text", text)
    counts = parse_text(
        [source], tmp_path / "out", tiny_models(), max_words=15, shard_words=1, filtered=True
    )
    assert counts == {"kept": 2, "filtered": 1, "too_long": 2, "failed": 0, "unwritable": 1}
    assert letters(tmp_path / "out") == ["Pricesrosesharply.", "Themarketfell."]
    assert len(list(tmp_path.glob("out/0*"))) == 4
    with pytest.raises(InputError, match=r"\(1 filtered\).*--filter"):
        parse_text(
            [saved(tmp_path / "café", bad[:1])], tmp_path / "none", tiny_models(), filtered=True
        )


def test_a_sentence_that_stanza_gives_up_on_goes_from_both_parses(
    tmp_path, copied_models, ran, capfd
):
    import torch

    # A parser that piles phrases on every word, and so runs out of moves in a long sentence.
    path = copied_models / "en" / "constituency" / "tiny.pt"
    model = torch.load(path, weights_only=True)
    weights, moves = model["params"]["model"], model["params"]["transitions"]
    *_, last = sorted(name for name in weights if name.startswith("output_layers"))
    weights[last].zero_()
    liking = {"CloseConstituent": 3.0, "OpenConstituent(('NP',))": 2.0, "Shift": 1.0}
    weights[last.replace("weight", "bias")] = torch.tensor([liking.get(m, 0.0) for m in moves])
    model["params"]["unary_limit"] = 12
    torch.save(model, path)

    short, long = ["Prices rose.", "The market fell.", "Rates fell."], "It fell" + " again" * 14
    source = saved(tmp_path / "text", [long, *short[:2], long, short[2]])
    counts = parse_text([source], tmp_path / "out", copied_models, filtered=False)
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


def test_jobs_follow_content_and_no_stale_shard_stays(tmp_path, ran, copied_models, capsys):
    text, out = prose(3, each=1), tmp_path / "out"
    parse_text([saved(tmp_path / "a", text)], tmp_path / "first", tiny_models(), shard_words=1)
    source = saved(tmp_path / "b", text)
    parse_text([source], out, copied_models, shard_words=1)
    parse_text([saved(source, text[1:])], out, copied_models, shard_words=1)
    assert ("".join(letters(out)), len(ran)) == (joined(text[1:]), 3)
    assert "its trees are replaced" in capsys.readouterr().err
    with (copied_models / "en" / "pretrain" / "tiny.pt").open("ab") as file:
        file.write(b"\0")
    assert find_models(copied_models).digest != find_models(tiny_models()).digest


def corrected(shard):
    """Change one tag in place, so that the file keeps its size."""
    with shard.open("r+b") as file:
        file.write(b"(R00T")
    return shard.read_bytes()


@pytest.mark.parametrize("changes", [{}, {"max_words": 90}])
def test_a_corrected_shard_is_never_replaced(tmp_path, ran, changes):
    source, out = saved(tmp_path / "text", prose(2, each=1)), tmp_path / "out"
    for folder in (out, tmp_path / "other"):
        parse_text([source], folder, tiny_models(), shard_words=1)
    correction = corrected(out / "00001.mrg")
    with pytest.raises(InputError, match=r"00001\.mrg: may have been changed"):
        parse_text([source], out, tiny_models(), shard_words=1, **changes)
    assert (
        (out / "00001.mrg").read_bytes()
        == correction
        != (tmp_path / "other/00001.mrg").read_bytes()
    )
    assert letters(out) == letters(tmp_path / "other")
    (out / "00001.mrg").unlink()
    parse_text([source], out, tiny_models(), shard_words=1, **changes)
    assert (out / "00001.mrg").read_bytes() != correction


def test_nor_is_one_that_is_corrected_while_the_parser_works(tmp_path, ran, monkeypatch):
    source, out = saved(tmp_path / "text", prose(1, each=1)), tmp_path / "out"
    parse_text([source], out, tiny_models())
    run_here = parsing.run_jobs

    def correct_and_run(jobs):
        corrected(out / "00000.mrg")
        return run_here(jobs)

    monkeypatch.setattr(parsing, "run_jobs", correct_and_run)
    with pytest.raises(InputError, match="may have been changed"):
        parse_text([source], out, tiny_models(), max_words=90)
    assert (out / "00000.mrg").read_bytes().startswith(b"(R00T")


def test_other_files_and_other_text_are_left_alone(tmp_path, ran):
    first, second = (saved(tmp_path / f"{i}.txt", [line]) for i, line in enumerate(prose(2, 1)))
    parse_text([first], tmp_path / "out", tiny_models())
    with pytest.raises(InputError, match="other text"):
        parse_text([second], tmp_path / "out", tiny_models())
    assert "".join(letters(tmp_path / "out")) == joined(prose(1, 1))
    foreign = saved(tmp_path / "theirs" / "00000.mrg", ["(S (NN mine))"])
    for out, message in [(foreign.parent, "other files, such as 00000"), (foreign, "not a folder")]:
        with pytest.raises(InputError, match=message):
            parse_text([first], out, tiny_models())
    assert list(foreign.parent.iterdir()) == [foreign]


def test_bad_input_is_refused_before_any_work(tmp_path, ran, copied_models, monkeypatch):
    source, out = saved(tmp_path / "text", ["Prices rose sharply."]), tmp_path / "out"
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "nothing"))
    (copied_models / "en" / "pretrain" / "tiny.pt").unlink()
    for sources, models, options, message in [
        (["wikipeda"], tiny_models(), {}, "wikipeda: no such file"),
        ([saved(tmp_path / "blank", [""])], tiny_models(), {}, "blank: there is no text"),
        ([source], tiny_models(), {"shard_words": 0}, "shard_words .* 1"),
        ([source], copied_models, {}, "treebias data stanza"),
        ([source], None, {}, "(?s)treebias data stanza.*TREEBIAS_DATA_SOURCE is local"),
    ]:
        with pytest.raises(InputError, match=message):
            parse_text(sources, out, models, **options)
    assert not out.exists()
    with pytest.raises(InputError, match="treebias data stanza"):
        parse_sentence("Owls hunt.", None)
    (copied_models / "en" / "pretrain" / "tiny.pt").write_bytes(b"cut off")
    with pytest.raises(InputError, match="cannot load Stanza's models"):
        parse_sentence("Owls hunt.", copied_models)


def test_wikipedia_is_parsed_once(tmp_path, ran, copied_models, monkeypatch):
    text = prose(3, each=1)
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    words = len(" ".join(text).split())
    assert not parsing.is_wikipedia_parsed(words, copied_models)
    assert not (tmp_path / "cache").exists()

    wikipedia.folder().mkdir(parents=True)
    articles = pyarrow.table({"text": [text[0], "\n\n".join(text[1:])]})
    write_table(articles, wikipedia.folder() / "train-00000-of-00041.parquet")
    out = parsing.parsed_wikipedia(words, copied_models)  # the second file is never asked for
    assert "".join(letters(out)) == joined(text)
    for needless in (wikipedia.folder(), copied_models):
        shutil.rmtree(needless)
    assert parsing.parsed_wikipedia(words, copied_models) == out
    assert parsing.is_wikipedia_parsed(words, copied_models)
    assert len(ran) == 1


def test_wikipedias_trees_are_checked_against_their_checksums_and_models(
    tmp_path, ran, copied_models, monkeypatch
):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(wikipedia, "articles", lambda: iter(prose(1)))
    shard = parsing.parsed_wikipedia(5, copied_models) / "00000.mrg"
    whole = shard.read_bytes()
    corrected(shard)
    assert not parsing.is_wikipedia_parsed(5, copied_models)
    parsing.parsed_wikipedia(5, copied_models)
    assert (shard.read_bytes(), len(ran)) == (whole, 1)

    with (copied_models / "en" / "pretrain" / "tiny.pt").open("ab") as file:
        file.write(b"\0")
    assert not parsing.is_wikipedia_parsed(5, copied_models)
    parsing.parsed_wikipedia(5, copied_models)
    assert (parsing.is_wikipedia_parsed(5, copied_models), len(ran)) == (True, 2)


def test_the_default_folder_is_stanzas():
    from stanza.resources.common import DEFAULT_MODEL_DIR

    assert str(models_folder(None)) == DEFAULT_MODEL_DIR


def test_stanza_downloads_its_models_and_a_damaged_one_is_fetched_again(tmp_path, monkeypatch):
    import stanza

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
        files[f"/resources_{stanza.__resources_version__}.json"] = json.dumps(resources).encode()
        from_server = partial(stanza.download, resources_url=server.url, model_url="default")
        monkeypatch.setattr(stanza, "download", from_server)
        monkeypatch.setenv("STANZA_RESOURCES_DIR", str(folder))
        monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "auto")
        with pytest.raises(InputError, match="cannot get Stanza's models"):
            download_models(None)
        assert not has_models(None)
        assert download_models(None) == download_models(None) == folder
    assert server.fetched.count("/en/pos/tiny.pt") == 1
    assert has_models(folder)
    assert find_models(folder).digest == find_models(tiny_models()).digest
    (folder / "en" / "pos" / "tiny.pt").write_bytes(b"damaged later")
    with pytest.raises(InputError, match=r"tiny\.pt: does not match the checksum"):
        download_models(None)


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


def test_ordinary_sentences_are_kept_unless_the_filter_is_asked_for(tmp_path, ran):
    text = saved(tmp_path / "a.txt", ["It isn’t raining today.", 'He said, "Go home."', *prose(1)])
    assert parse_text(text, tmp_path / "all", tiny_models())["filtered"] == 0
    assert "raining" in "".join(letters(tmp_path / "all"))
    assert parse_text(text, tmp_path / "some", tiny_models(), filtered=True)["filtered"] >= 2
