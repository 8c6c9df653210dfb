"""An audit of a model by name or folder has the right twin, sample, choices and cache."""

import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from transformers import FNetConfig, FNetModel

import plain_parsers
from branching.conftest import TEXT
from branching.loaded_models import loading_once
from support import treebias
from treebias.api import InputError, audit, audit_all, extract_trees, read_treebank
from treebias.branching.audit import named, selection
from treebias.branching.audit.sample import (
    FOR_CHOOSING,
    NOT_SAMPLED,
    NOT_SHARED,
    TOO_SHORT,
    UNREADABLE,
)
from treebias.branching.choosing import PROBE
from treebias.branching.grid import ModelGrid
from treebias.branching.models import LanguageModel
from treebias.engine.jobs.paths import cache_dir
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import get_scale

USUAL_CACHE = cache_dir()
QUICK = {"layer": 1, "feature": "l2", "seeds": 1}
WORDS = [word for word in TEXT[0].split() if word.isalpha()] + ["olds", "dawned", "oft"]


def tree(rng, words):
    if words == 1:
        return f"(W {rng.choice(WORDS)})"
    left = rng.choice([1, 1, rng.randrange(1, words)])
    return f"(P {tree(rng, left)} {tree(rng, words - left)})"


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("trees"), random.Random(0)
    for name in ("train", "dev", "test"):
        (folder / f"{name}.mrg").write_text(
            "\n".join(tree(rng, 4 + i % 4) for i in range(40)), "utf-8"
        )
    return folder


@pytest.fixture(scope="module", autouse=True)
def shared_work(folders, tmp_path_factory):
    with loading_once(folders.values()), pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREEBIAS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("treebias.branching.chance.TRIES", 20)  # enough to catch MART's asymmetry
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Give an empty cache to a test that looks at what is computed or kept."""
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def passes(cache, monkeypatch):
    """List the sentences that go through a model, starting from an empty cache."""
    seen, read, impact = [], LanguageModel.read, LanguageModel.impact
    monkeypatch.setattr(LanguageModel, "read", lambda m, s, p: seen.extend(s) or read(m, s, p))
    monkeypatch.setattr(
        LanguageModel, "impact", lambda m, w, *rest: seen.append(w) or impact(m, w, *rest)
    )
    return seen


@pytest.mark.parametrize("parser", [None, "attnspan", "symmetric-mart"])
def test_an_unbiased_method_has_no_gap_by_construction(splits, folders, parser):
    result = audit(splits, model=folders["bert"], parser=parser, seeds=1)
    assert (result.gap, result.interval, result.factors) == (0, (0, 0), ())
    assert result.by_construction
    assert "by construction" in result.explanation
    assert "mirror twin" in result.explanation
    assert result.choices[0] == result.choices[1]


def test_marts_gap_is_the_parsers_and_never_the_models(splits, folders):
    result = audit(splits, model=str(folders["bert"]), parser="mart", seeds=2)
    assert (result.factors, result.sentences) == (("parser",), 40)
    assert result.interval[0] > 0
    assert "40 other sentences (the validation part)" in result.explanation
    assert result.choices[0].startswith("impact, layer")
    assert "construction" not in result.explanation


def test_the_layer_is_the_best_on_the_other_sentences(splits, folders):
    how = {"model": folders["bert"], "feature": "l2", "seeds": 1}
    by_layer = {
        split: [audit(splits / f"{split}.mrg", **how, layer=layer).original for layer in (1, 2)]
        for split in ("dev", "test")
    }
    assert all(first != second for first, second in by_layer.values())
    for scored, other in (("test", "dev"), ("dev", "test")):
        parts = {"test": splits / f"{scored}.mrg", "validation": splits / f"{other}.mrg"}
        assert audit(parts, **how).original == by_layer[scored][np.argmax(by_layer[other])]


def test_a_told_layer_scores_as_its_extracted_trees_do(splits, folders):
    few = splits / "test.mrg"
    sentences = [tree.words[::step] for tree in read_treebank(few) for step in (1, -1)]
    trees = extract_trees(folders["bert"], sentences, layer=2, feature="attention", head=1)
    extracted = dict(zip(sentences, trees, strict=True))

    result = audit(few, model=folders["bert"], feature="hellinger", layer=2, head="1", seeds=1)
    expected = audit(few, extractor=lambda words: extracted[tuple(words)])
    assert (result.original, result.own, result.sentences) == (expected.original, expected.own, 40)
    assert result.choices[0] == "attention, layer 2, head 1, hellinger"
    assert "Nothing was left to choose" in result.explanation


def test_a_lone_file_gives_a_quarter_to_choose_on(splits, folders, passes):
    result = audit(splits / "test.mrg", model=folders["bert"], seeds=1)
    assert (result.sentences, len(passes)) == (30, 1 + 40)
    assert "Chosen on 10 other sentences" in result.explanation


def test_a_second_parser_reads_the_cache_and_a_damaged_file_is_made_again(
    splits, folders, passes, cache
):
    first = audit(splits, model=folders["bert"], parser="mart", seeds=1)
    assert len(passes) == 1 + 80  # L alone, and a probe
    passes.clear()
    symmetric = plain_parsers.BY_NAME["symmetric-mart"]
    audit(splits, model=folders["bert"], parser=symmetric, layer=1, seeds=1)
    assert not passes
    next(cache.rglob("*.cached")).write_bytes(b"\0" * 9)
    assert audit(splits, model=folders["bert"], parser="mart", seeds=1) == first
    assert len(passes) == 1


def test_impact_that_was_cached_for_a_low_layer_does_not_pass_for_a_higher_one(
    splits, folders, passes, tmp_path, monkeypatch
):
    how = {"model": folders["bert"], "parser": "mart", "seeds": 1}
    audit(splits, **how, layer=1)
    passes.clear()
    higher = audit(splits, **how, layer=2)
    assert len(passes) == 40
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "empty"))
    assert audit(splits, **how, layer=2) == higher


def test_the_features_are_listed_and_freed_under_the_models_name(splits, folders, cache, command):
    audit(splits, model=folders["bert"], **QUICK)
    assert command("cache", f"features/{folders['bert'].name}", "--free").returncode == 0
    assert not list(filter(Path.is_file, cache.rglob("*")))


def test_other_weights_or_pooling_do_not_find_the_cache(splits, folders, tmp_path):
    folder = shutil.copytree(folders["bert"], tmp_path / "model")
    how = {"model": folder, "layer": 1, "feature": "l2", "seeds": 1}
    scores = [
        audit(splits, **how, pooling=pooling).by_sentence().original.tolist()
        for pooling in ("mean", "last")
    ]
    shutil.copytree(folders["modernbert"], folder, dirs_exist_ok=True)
    scores.append(audit(splits, **how).by_sentence().original.tolist())
    assert scores[1] != scores[0] != scores[2]


def test_weights_that_are_overwritten_during_an_audit_change_neither_it_nor_the_cache(
    splits, folders, tmp_path, monkeypatch
):
    expected = audit(splits, model=folders["bert"], **QUICK).by_sentence()
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "second cache"))
    file = shutil.copytree(folders["bert"], tmp_path / "model") / "model.safetensors"
    weights = safetensors.numpy.load_file(file)
    others = safetensors.numpy.save(
        {name: -(w**2) for name, w in weights.items()}, {"format": "pt"}
    )
    select = named.NamedModel.select_sentences

    def overwrite_and_select(*arguments):
        with file.open("r+b") as opened:  # in place, as cp does
            opened.write(others)
        return select(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(named.NamedModel, "select_sentences", overwrite_and_select)
        during = audit(splits, model=file.parent, **QUICK)
    assert during.by_sentence().equals(expected)
    assert audit(splits, model=folders["bert"], **QUICK).by_sentence().equals(expected)
    assert not audit(splits, model=file.parent, **QUICK).by_sentence().equals(expected)
    with pytest.raises(InputError, match="has changed since the audit"):
        during.plot_sentence(1)


def test_a_copy_of_a_model_shares_its_cache_unless_its_settings_or_tokenizer_differ(
    splits, folders, tmp_path, passes
):
    def count_passes():
        passes.clear()
        audit(splits, model=copy, **QUICK)
        return len(passes)

    audit(splits, model=folders["bert"], **QUICK)
    copy = shutil.copytree(folders["bert"], tmp_path / "copy")
    assert count_passes() == 1  # the probe for the width of a state
    for name, old, new in [
        ("config.json", '"gelu"', '"relu"'),
        ("tokenizer.json", '"lowercase": false', '"lowercase": true'),
    ]:
        (copy / name).write_text((copy / name).read_text("utf-8").replace(old, new), "utf-8")
        assert count_passes() > 40


def test_zeroed_features_are_computed_again(splits, folders, cache):
    first = audit(splits, model=folders["bert"], **QUICK)
    for file in filter(Path.is_file, cache.rglob("*")):
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert audit(splits, model=folders["bert"], **QUICK) == first


@pytest.mark.parametrize(
    ("module", "is_stale"),
    [
        ("branching.models", True),
        ("core.features", True),
        ("branching.audit.result", False),
    ],
)
def test_features_are_computed_again_when_their_code_changes(
    splits, folders, passes, edit_code, module, is_stale
):
    audit(splits, model=folders["bert"], **QUICK)
    edit_code(module)
    passes.clear()
    audit(splits, model=folders["bert"], **QUICK)
    assert (len(passes) > 40) == is_stale


def test_a_cache_that_cannot_be_written_is_named_and_the_audit_goes_on(
    splits, folders, cache, capsys
):
    cache.write_text("a file, where the folder should be")
    result = audit(splits, model=folders["bert"], **QUICK)
    assert capsys.readouterr().err.count(str(cache)) == 1
    cache.unlink()
    assert audit(splits, model=folders["bert"], **QUICK) == result


def test_the_title_says_when_only_some_sentences_were_scored(splits, folders):
    file, model = splits / "test.mrg", folders["bert"]
    few = audit(file, model=model, sentences=8, **QUICK)
    assert "sample of 8 of its 40" in few.part
    assert few.part in repr(few)
    assert audit(file, parser="right", sentences=few, seeds=1).part == few.part
    assert audit(file, model=model, seeds=1).part.endswith("30 of its 40 sentences")
    assert audit(splits, model=model, sentences=8, **QUICK).part.startswith(
        "the test part: a sample"
    )
    assert audit(file, model=model, sentences=99, **QUICK).part == "the whole treebank"


def test_it_samples_what_would_take_too_long_in_pairs_of_one_length(splits, folders, monkeypatch):
    how = {"model": folders["bert"], "parser": "mart", "seeds": 1}
    asked = audit(splits, **how, sentences=8)
    assert sorted(asked.by_sentence().words) == [4, 4, 5, 5, 6, 6, 7, 7]
    assert "8 of 40" in asked.explanation
    assert "too long" not in asked.explanation
    monkeypatch.setattr(selection, "BUDGET", {"cpu": 0, "gpu": 0})
    monkeypatch.setattr(selection, "SHORT", 5)
    afforded = audit(splits, **how)
    assert (afforded.sentences, afforded.by_sentence().words.max()) == (20, 5)
    assert all(said in afforded.explanation for said in ("20 of 40", "5 words", "too long"))


def test_a_users_feature_reads_the_mirror_twins_activations(splits, folders):
    def sloped(states):
        return np.linalg.norm(np.diff(states, axis=0), axis=1) / np.arange(1, len(states)) ** 3

    def unbiased(impact):
        return -np.diag(impact, 1) - np.diag(impact, -1)

    how = {"model": folders["bert"], "seeds": 1}
    assert audit(splits, **how, feature=sloped, weights="hidden").factors == ("feature",)
    assert audit(splits, **how, feature=unbiased, weights="impact").interval == (0, 0)


@pytest.mark.parametrize("kind", ["gpt2", "lstm"])
def test_a_causal_model_alone_has_its_f1_and_own_f1_but_no_gap(splits, folders, kind):
    alone = audit(splits, model=folders[kind], seeds=1)
    paired = audit(splits, model=[folders[kind]] * 2, seeds=1)
    for name in ("original", "original_interval", "own", "own_interval", "random", "right"):
        assert getattr(alone, name) is not None
        assert getattr(alone, name) == getattr(paired, name)
    assert alone.right == pytest.approx(audit(splits, parser="right", split="test").original)
    fields = alone.as_dict()
    assert [fields[name] for name in ("reversed", "gap", "interval", "factors")] == [None] * 4
    assert "L′" not in repr(alone)
    assert "no branching gap" in alone.explanation
    assert alone.by_length().gap.isna().all()
    assert list(alone.against(paired).measure) == ["F1 on L", "own F1"]
    assert "gap" not in "".join(axes.get_xlabel() for axes in alone.plot().axes)
    assert len(alone.plot_sentence(1).axes) == 4  # the map, its colours, and two trees


@pytest.mark.parametrize("kind", ["gpt2", "lstm"])
def test_a_trained_twin_reads_the_reversed_words(splits, folders, passes, kind):
    result = audit(splits, model=[folders[kind]] * 2, weights="hidden", seeds=1)
    sentences = set(passes) - {PROBE}
    assert sentences == {words[::-1] for words in sentences}
    assert result.gap != 0
    assert list(result._factor_gaps) == ["parser", "language model"]
    assert "One model served for both" in result.explanation
    assert "mirror twin" not in result.explanation
    assert "must have been trained on reversed text" in result.explanation


@pytest.mark.parametrize("name", ["", "test.mrg"])
def test_methods_in_one_call_score_the_same_sentences_and_keep_their_remarks(
    splits, folders, monkeypatch, name
):
    monkeypatch.setattr(selection, "SHORT", 5)
    every = audit_all(
        [splits / name], ["dist", "mart", "right"], model=folders["bert"], sentences=10, seeds=1
    )
    origins = every.by_sentence().groupby("method").origin.agg(tuple)
    assert (len(origins), origins.nunique(), len(origins["MART"])) == (3, 1, 10)
    assert every.by_sentence().words.max() <= 5
    assert every.table().by_construction.tolist() == [True, False, False]
    assert set(every.differences().sentences) <= {8, 9, 10}
    assert "mirror twin" in repr(every)


def test_a_parser_that_favours_a_side_in_ties_has_no_zero_by_construction(splits, folders):
    result = audit(splits, model=folders["bert"], parser=plain_parsers.dist, feature="l2", seeds=1)
    assert (result.gap, result.by_construction) == (0, False)


def test_a_model_without_attention_gives_its_states(splits, folders, tmp_path):
    folder = shutil.copytree(folders["bert"], tmp_path / "fnet")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    FNetModel(FNetConfig(vocab_size=99, **sizes)).save_pretrained(folder)
    assert audit(splits, model=folder, seeds=1).choices[0].startswith("hidden")
    with pytest.raises(InputError, match="no built-in feature"):
        audit(splits, model=folder, parser="attnspan")


def test_a_sentence_is_drawn_with_its_map_and_its_trees(splits, folders):
    result = audit(splits, model=folders["bert"], parser="mart", layer=2, sentences=6, seeds=1)
    heat, _, *trees = result.plot_sentence(3).axes
    words = [label.get_text() for label in heat.get_yticklabels()]
    assert len(words) == result.by_sentence().words[2]
    impact = LanguageModel.load(folders["bert"]).impact(words, "mean")[1]
    assert np.asarray(heat.images[0].get_array()) == pytest.approx(impact)
    assert [len(axes.lines) for axes in trees] == [2 * (len(words) - 1)] * 3
    with pytest.raises(InputError, match="sentence must be at most 6"):
        result.plot_sentence(7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layer": 3}, "no layer 3. Choose from: 1, 2"),
        ({"head": 5}, "no head 5"),
        ({"head": "first"}, "head must be a whole number"),
        ({"sentences": 0}, "sentences must be at least 1"),
        ({"pooling": "max"}, "pooling"),
        ({"parser": "coo"}, "COO takes a score for each word"),
        ({"parser": "mart", "weights": "hidden"}, "no built-in feature .*from hidden"),
        ({"parser": "mart", "feature": "l2"}, "MART takes matrix"),
        ({"weights": "prefix-attention"}, "has full-attention"),
        ({"parser": "right"}, "reads no features"),
        ({"weights": "states"}, "hidden, attention, impact"),
        ({"model": ["a", len]}, "two functions, or two names"),
        ({"model": "no/such/folder"}, "no such folder"),
        ({"model": len, "layer": 1}, "only apply to a model .*name or folder"),
    ],
)
def test_mistakes_get_a_clear_error(splits, folders, arguments, message):
    with pytest.raises(InputError, match=message):
        audit(splits, **{"model": folders["bert"]} | arguments)


def test_every_sentence_that_is_left_out_is_counted_under_its_reason(splits, folders, tmp_path):
    others = [tree(random.Random(1), 60), "(P (W dawn) (. .))"]
    file = tmp_path / "one.mrg"
    file.write_text("\n".join([(splits / "test.mrg").read_text("utf-8"), *others]), "utf-8")
    how = {"model": folders["bert"], "seeds": 1}
    whole = audit(file, **how, layer=1, feature="l1")
    assert (whole.sentences, whole.left_out) == (40, {TOO_SHORT: 1, UNREADABLE: 1})
    few = audit(file, **how, sentences=8)
    assert few.left_out == {TOO_SHORT: 1, FOR_CHOOSING: 10, NOT_SAMPLED: 23}
    followers = [audit(file, **how, sentences=few), audit(file, parser="left", sentences=few)]
    assert [result.left_out for result in followers] == [{TOO_SHORT: 1, NOT_SHARED: 33}] * 2
    assert all("Of the 42 sentences" in repr(result) for result in [whole, few, *followers])


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_an_audit_gives_the_numbers_of_the_notebooks_job(splits, folders, tmp_path, kind):
    grid = ModelGrid(get_scale("laptop"), str(splits))
    job = grid.pretrained_job(str(folders[kind]), whole_sentences=True)
    tables = Workspace(tmp_path, job).run().tables
    rows = pd.DataFrame(tables["pretrained"]).merge(pd.DataFrame(tables["own"]))
    rows = rows.query("protocol == 'evalb' and level == 'corpus'").set_index("method")
    for parser in ("dist", "attnspan", "mart"):
        result, row = audit(splits, model=folders[kind], parser=parser, seeds=1), rows.loc[parser]
        numbers = [result.original, *result.original_interval, result.own, *result.own_interval]
        columns = ["f1", "low", "high", "own", "own_low", "own_high"]
        if kind == "bert":
            numbers += [result.gap, *result.interval]
            columns += ["gap", "gap_low", "gap_high"]
        assert numbers == pytest.approx(list(row[columns]), abs=1e-4)


def test_one_command_puts_several_named_models_and_treebanks_in_one_table(
    command, splits, folders, tmp_path
):
    shutil.copytree(splits, tmp_path / "gum" / "const")
    models = [f"Masked & small={folders['bert']}", folders["gpt2"], f"LSTM={folders['lstm']}"]
    options = [part for model in models for part in ("--model", model)]
    options += ["--parser", "dist", "--parser", "right", "--seeds", 1, "--plot", "p.svg"]
    done = command("audit", "gum/const", *options, "--table", "t.csv")
    table = pd.read_csv(tmp_path / "t.csv").fillna({"model": ""})
    assert list(table.model) == ["Masked & small", folders["gpt2"].name, "LSTM", ""]
    assert list(table.method) == ["DIST", "DIST", "DIST", "RIGHT-B"]
    assert (set(table.treebank), set(table.sentences)) == ({"gum/const"}, {40})
    assert list(table.gap.isna()) == [False, True, True, False]
    assert "LSTM, DIST" in done.stdout  # in the paired tests

    named = {"Masked & small": folders["bert"], "LSTM": folders["lstm"]}
    audits = audit_all({"GUM": splits}, ["dist"], models=named, seeds=1)
    audits.save(tmp_path / "t.tex")
    latex = (tmp_path / "t.tex").read_text("utf-8")
    assert rf"GUM & Masked \& small & DIST & 40 & {table.original[0]:.2f} ± " in latex
    assert "evalb protocol" in latex
    with pytest.raises(InputError, match=r"\.csv or \.tex"):
        audits.save(tmp_path / "t.txt")
    with pytest.raises(InputError, match="only one of the two"):
        audit_all(splits, ["dist"], models=named, model=folders["bert"])


@pytest.mark.slow
def test_the_command_on_the_real_bert(tmp_path, monkeypatch):
    if not os.environ.get("TREEBIAS_TEST_MODELS"):
        pytest.skip("TREEBIAS_TEST_MODELS is not set, so no model is downloaded")
    monkeypatch.setenv("TREEBIAS_CACHE", str(USUAL_CACHE))  # which has the corpora
    options = ["--parser", "mart", "--layer", 7, "--sentences", 12, "--json", "--scores", "a.csv"]
    options += ["--model", "google-bert/bert-base-cased", "--show", 2, "--plot", "a.pdf"]
    result = json.loads(treebias("audit", "ptb-sample", *options, cwd=tmp_path).stdout)
    assert (result["factors"], result["sentences"]) == (["parser"], 12)
    assert result["interval"][0] > 0
    assert result["own_interval"][0] < result["own"] < result["own_interval"][1]
    assert len(pd.read_csv(tmp_path / "a.csv")) == 12
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
