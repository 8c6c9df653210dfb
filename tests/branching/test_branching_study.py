"""Li et al.'s grid of jobs, what its jobs compute, and the verdicts on the results."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from tokenizers import Tokenizer

from support import made_up
from treebias.api import extract_trees
from treebias.branching.experiments import Experiments
from treebias.branching.figures import gap_table, plot_by_length
from treebias.branching.gold import TOKENS_REVERSED, Gold, binarised
from treebias.branching.grid import MODELS, ModelGrid
from treebias.branching.languages import Language
from treebias.branching.models import LanguageModel
from treebias.branching.training import _tokens, new_model
from treebias.core.activations import model_gap
from treebias.core.brackets import Brackets
from treebias.core.extraction import Choice, scores_of
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring
from treebias.core.settings import Architecture
from treebias.core.text import train_wordpiece
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.models.saving import save_model
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.drift import compare
from treebias.engine.study.published import published
from treebias.engine.study.study import Study
from treebias.presets.scales import SETTINGS, get_scale
from treebias.pretraining.grid import PRETRAINING_SETTINGS, Grid

TINY = {"gpt2_steps": 4, "gpt2_vocabulary": 1000, "lm_context": 64}
USUAL_SCALE = get_scale("smoke", {"decoder": "rotary"})


@pytest.fixture(scope="module")
def penn(tmp_path_factory):
    """Laid out like the Penn Treebank, with one test sentence in a training section too."""
    root = tmp_path_factory.mktemp("ptb")
    files = iter(read_treebank("ptb-sample").files[2:])
    for section in (0, 2, 21, 22, 23, 24):
        (root / f"{section:02}").mkdir()
        extra = "( (S (NN Zyzzyvas) (VB hum)))\n" if section in (2, 23) else ""
        text = "".join(next(files).read_text() for _ in range(5)) + extra
        (root / f"{section:02}" / f"wsj_{section:02}01.mrg").write_text(text)
    (root / "prose.txt").write_text("An owl can't hum, but it hoots.\n" * 40)
    return root


@pytest.fixture(scope="module")
def paper(penn):
    scale = get_scale("smoke", TINY | {"lm_text": penn / "prose.txt"})
    return Experiments(scale, str(penn), {"Odd": str(penn / "24")})


@pytest.fixture(scope="module")
def grid(paper):
    return paper.grid


@pytest.fixture(scope="module")
def done(grid, tmp_path_factory):
    """GPT-2's jobs, run in this process."""
    root = tmp_path_factory.mktemp("jobs")
    spaces = [Workspace(root, job) for job in with_ancestors([grid.extraction_job("gpt2", 0)])]
    return {
        space.job.labels.get("direction", space.job.kind): (space, space.run()) for space in spaces
    }


def test_a_penn_folder_gives_its_sections(grid):
    files = {s: {t.origin.split("wsj_")[1][:2] for t in trees} for s, trees in grid.splits.items()}
    assert files == {"train": {"02", "21"}, "validation": {"22"}, "test": {"23"}}


def test_no_model_trains_on_a_test_sentence(grid, done):
    folder = done["corpus"][0].output
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    original, backwards = (
        tokenizer.decode(np.load(folder / f"{side}-train.npy").tolist())
        for side in ("original", "reversed")
    )
    assert " An owl ca n't hum , but it hoots ." in original
    assert " ".join(grid.sentences.splits["train"][0]) in original
    assert backwards.split() == original.split()[::-1]
    assert ("Zyzzyvas", "hum") in grid.sentences.splits["train"]
    assert "Zyzzyvas" not in original


@pytest.mark.parametrize("side", ["original", "reversed"])
def test_each_direction_chooses_on_validation_and_reports_on_test(grid, done, side):
    folder, scoring = done[side][0].output, Scoring()
    model, parts = LanguageModel.load(folder), {}
    for split, gold in grid.gold.items():
        gold = gold.only(i for i, words in enumerate(gold.words) if model.can_read(words))
        parts[split] = gold.reversed if side == "reversed" else gold
    trees = model.sweep(parts["validation"].words, False, "mean", 0)
    scores = scores_of(trees, parts["validation"].brackets, scoring)
    best = max((choice for choice in scores if choice.parser == "dist"), key=scores.get)

    test = parts["test"]
    spans = extract_trees(folder, test.words, **best._asdict())
    f1 = scoring.f1(scoring.counts(test.brackets, [Brackets.of(spans, test.brackets.lengths)]))
    wanted = {"method": "dist", **vars(scoring)}
    (row,) = [r for r in done["extract"][1].tables["extraction"] if wanted.items() <= r.items()]
    assert (row[f"{side}_choice"], row["sentences"]) == (str(best), len(test))
    assert row[side] == pytest.approx(f1, abs=1e-4)
    assert len(test) < len(grid.gold["test"])


def test_the_core_alone_measures_the_jobs_gap(grid, done):
    model, twin = (LanguageModel.load(done[side][0].output) for side in ("original", "reversed"))
    gap = model_gap(model, twin, grid.gold["validation"], grid.gold["test"], "mart")
    rows = pd.DataFrame(done["extract"][1].tables["extraction"])
    row = rows.set_index(["method", "protocol", "level"]).loc["mart", "evalb", "corpus"]
    assert gap.rounded() == dict(row[list(gap._fields)])


def test_a_model_from_a_folder_counts_by_its_files_and_has_no_gap(grid, done, tmp_path):
    job = grid.pretrained_job(str(done["original"][0].output))
    assert job.key != grid.pretrained_job(str(done["reversed"][0].output)).key
    rows = Workspace(tmp_path, job).run().tables["pretrained"]
    for alone, paired in zip(rows, done["extract"][1].tables["extraction"], strict=True):
        assert alone["low"] < alone["f1"] == paired["original"] < alone["high"]
        assert str(Choice(*(alone[name] for name in Choice._fields))) == paired["original_choice"]
        assert alone["gap"] == ""


def test_a_masked_model_has_a_gap_by_its_mirror_twin_and_only_mart_a_verdict(penn, tmp_path):
    paper = Experiments(get_scale("smoke", {"impact_sentences": 12, "impact_words": 12}), str(penn))
    tokenizer = train_wordpiece([*map(" ".join, paper.grid.sentences.splits["test"])], 900)
    (folder := tmp_path / "mine").mkdir()
    save_model(new_model("bert", Architecture(1, 8, 2, 40, 0), tokenizer, 0), tokenizer, folder)
    study = made_up(
        paper.pretrained([str(folder)]), lambda job: Workspace(tmp_path, job).run().tables, [0]
    )
    rows = paper.by_model(study).query("trained").set_index("method")
    assert list(rows.index[~rows.is_zero]) == ["mart"]
    assert gap_table(rows, "method").iloc[0, 3] == "0 by construction"
    assert study.verdicts()[["claim", "verdict"]].to_numpy().tolist() == [
        ["mine with MART leans right", "holds"]
    ]
    assert rows.sentences["mart"] <= 12 < rows.sentences["dist"]
    assert rows.own.notna()["dist"]
    tests = paper.paired_tests(study, "mine", "F1 on L").set_index(["method", "against"])
    assert len(tests) == 3 + 1  # methods are compared only on the same sentences
    assert tests.difference["ATTNSPAN", "DIST"] == pytest.approx(
        rows.original["attnspan"] - rows.original["dist"], abs=1e-3
    )
    bands = paper.by_length(study, "mine")
    assert bands.groupby("way").sentences.sum()["DIST"] == rows.sentences["dist"]
    assert plot_by_length(bands).axes[0].lines


def test_binarised_gold_trees_find_every_span_and_favour_no_side(grid):
    gold = grid.gold["test"].brackets
    trees = binarised(gold).trees()
    for tree, spans, words in zip(trees, gold.trees(), gold.lengths, strict=True):
        assert len(tree) == words - 1
        assert tree >= {(start, end) for start, end in spans if end - start > 1}
    flat = binarised(Brackets.of([[(0, 3)]] * 400, [3] * 400)).trees()
    assert 170 < sum((0, 2) in tree for tree in flat) < 230


def test_a_twin_with_reversed_tokens_learns_and_reads_the_exact_mirror_image(grid, done):
    corpus = done["corpus"][0].output
    forwards = _tokens(corpus, "original", "train")
    assert np.array_equal(_tokens(corpus, TOKENS_REVERSED, "train"), forwards[::-1])
    assert not np.array_equal(_tokens(corpus, "reversed", "train"), forwards[::-1])

    model, words = LanguageModel.load(done["original"][0].output), ["An", "unimaginable", "owl"]
    tokens, word_of_token = model.encode(words, False)
    backwards, word_of_backwards = model.spelling_backwards().encode(words[::-1], False)
    assert len(tokens) > len(words)
    assert list(backwards) == list(tokens[::-1])
    assert list(word_of_backwards) == list(2 - word_of_token[::-1])

    root = done["corpus"][0].root
    jobs = with_ancestors([grid.token_reversal_job(0)])
    *_, record = (Workspace(root, job).record() or Workspace(root, job).run() for job in jobs)
    rows, usual = (pd.DataFrame(r.tables["extraction"]) for r in (record, done["extract"][1]))
    assert rows.original.equals(usual.original)
    assert not rows.reversed.equals(usual.reversed)


def test_stored_hub_models_are_shown_without_being_loaded():
    study = Study(Experiments(get_scale("laptop")).pretrained([]), recompute=True)
    rows = study.table("pretrained")
    assert (rows.condition.nunique(), set(rows.source)) == (12, {"stored"})


def test_two_folders_of_one_name_are_both_shown_and_no_path_is(paper, penn, tmp_path):
    folders = [tmp_path / run / "final" for run in "ab"]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(folder.parent.name)
    study = Study(paper.pretrained([*map(str, folders)]))
    assert study.conditions == [
        "final (1)",
        "final (2)",
        "untrained final (1)",
        "untrained final (2)",
    ]
    assert study.wanted[0].labels == {"condition": "final", "changes": f"treebank={penn.name}"}


def test_a_broken_parser_does_not_reproduce_table_2(tmp_path, monkeypatch):
    german = Language.load("German", "smultron")
    job = ModelGrid(get_scale("laptop"), "ptb-sample").chance_job("parsers", german, Scoring())

    def failures(folder):
        drift = compare([job], {job.key: Workspace(folder, job).run()}, get_scale("laptop"))
        return set(drift.row[drift.status != "agrees"])

    assert not failures(tmp_path / "whole")
    monkeypatch.setitem(PARSERS, "mart", PARSERS["symmetric-mart"])
    assert failures(tmp_path / "broken") == {"mart, independent", "mart, mirrored"}


def changed(scale, name):
    value = getattr(scale, name)
    others = {"precision": "bf16", "lstm_optimizer": "averaged-sgd", "text_separator": "none"}
    others |= {"initialisation": "mimetic", "transfer": "mlp", "text_share": 0.5}
    others |= {"structure_optimizer": "muon", "text_optimizer": "muon"}
    others |= {"decoder": "gpt2", "lm_optimizer": "muon", "bert_encoder": "modernbert"}
    others |= {"structure_first_context": 8, "text_attention_share": 0.5, "text_probes": True}
    return others.get(name) or value * 2 or (1 if type(value) is int else 0.1)


def jobs_at(grid, scale):
    """Build all the jobs of one seed at another scale, from the corpora that the grid has read."""
    other = copy(grid)
    other.scale = scale
    return with_ancestors(other.extraction_job(m, 0, t) for m in MODELS for t in (True, False))


@pytest.fixture(scope="module")
def usual_jobs(grid):
    grid.extraction_job("bert", 0)  # this reads the corpora, which the copies then share
    return jobs_at(grid, USUAL_SCALE)


@pytest.mark.parametrize(
    "name", [n for n in SETTINGS if not n.endswith(("text", "treebank")) or "context" in n]
)
def test_a_job_is_labelled_as_changed_just_when_its_key_changes(grid, usual_jobs, name):
    scale = USUAL_SCALE.changed(**{name: changed(USUAL_SCALE, name)})
    for usual, job in zip(usual_jobs, jobs_at(grid, scale), strict=True):
        assert (job.key != usual.key) == (name in job.labels["changes"]), job.title


def test_the_second_papers_settings_do_not_mark_the_firsts_jobs():
    scale = get_scale("smoke")
    changes = {n: changed(scale, n) for n in SETTINGS.keys() - {*PRETRAINING_SETTINGS, "lm_text"}}
    assert (
        Grid(get_scale("smoke", changes), ["nested"]).pretraining_job("nested", 0).labels["changes"]
        == ""
    )


def test_pooling_changes_the_extraction_and_not_the_training(grid):
    other = ModelGrid(grid.scale, grid.treebank, pooling="last")
    first, second = grid.extraction_job("bert", 0), other.extraction_job("bert", 0)
    assert first.key != second.key
    assert first.identity["parents"] == second.identity["parents"]


def test_captions_name_what_is_unusual():
    paper = Experiments(get_scale("smoke"), "ptb-sample-dependencies", right_bias=0.5)
    assert paper.models().title == (
        "smoke (treebank=ptb-sample-dependencies, derived phrases, right_bias=0.5)"
    )


def verdicts_on(experiment, gaps):
    """If every model's hidden states gave these gaps, one for each seed."""

    def tables_of(job):
        gap = gaps[job.labels.get("seed", 0)]
        return {"extraction": [{"method": "hidden-dist", **vars(Scoring()), "gap": gap}]}

    return made_up(experiment, tables_of, range(len(gaps))).verdicts()


def test_on_trees_that_lean_left_a_lean_to_the_right_has_a_negative_gap(paper, monkeypatch):
    monkeypatch.setitem(paper.grid.gold, "test", paper.grid.gold["test"].reversed)
    claim = verdicts_on(paper.models(), [-3, -3.1]).iloc[-1]
    assert (claim.claim, claim.verdict) == ("LSTM itself leans right", "holds")
    assert "negative on these trees" in claim.note


@pytest.mark.parametrize(
    ("gaps", "verdicts"),
    [
        ([3, 3.1, 3.2], ["reversed", "reversed", "holds"]),
        ([-0.3, -0.4, -0.5], ["holds", "holds", "reversed"]),
        ([-3, 0, 2], ["undecided"] * 3),
        ([5], ["undecided"] * 3),
    ],
)
def test_verdicts_on_the_models(paper, gaps, verdicts):
    claims = verdicts_on(paper.models(), gaps)
    assert (list(claims.verdict), set(claims.seeds)) == (verdicts, {len(gaps)})
    assert set(verdicts_on(paper.methods(), gaps).verdict) == {"not run"}


@pytest.mark.parametrize(
    ("mart", "right", "verdict"),
    [(-5, -9, "holds"), (5, -9, "reversed"), (-0.5, -9, "undecided"), (-5, -0.5, "undecided")],
)
def test_one_language_decides_whether_marts_sign_is_right_bs(
    paper, mart, right, verdict, monkeypatch
):
    monkeypatch.setattr(Gold, "can_judge", property(lambda gold: True))  # these treebanks are tiny

    def tables_of(job):
        gaps = dict.fromkeys(PARSERS, 10)
        if job.labels["condition"] == "Odd":
            gaps |= {"mart": mart, "right": right}
        rows = [{"name": n, "gap": g, "low": g - 1, "high": g + 1} for n, g in gaps.items()]
        return {"chance": [row | {"draws": "independent"} for row in rows]}

    claims = made_up(paper.parsers(), tables_of).verdicts().set_index("claim")
    assert claims.verdict["MART's gap has RIGHT-B's sign in every language"] == verdict
    assert claims.verdict["German leans left"] == "not run"
    assert claims.verdict["MART leans right"] == "holds"


def test_three_published_gaps_disagree_with_their_columns():
    rows = pd.concat(published(f"li_table{number}") for number in range(1, 5))
    off = rows[(rows.original - rows.reversed - rows.gap).abs() > 0.005]
    assert list(zip(off.index, off.language, strict=True)) == [
        ("dist", "German"),
        ("hidden", "English"),
        ("hidden", "German"),
    ]
