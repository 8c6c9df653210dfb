"""The BabyLM tasks give the right scores on small items, and the official pipeline's figures."""

import csv
import json
import os

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from support import WORDS, reference, tiny_model
from treebias.api import FormatError, InputError, evaluate
from treebias.cli import app
from treebias.core.settings import CosineRecipe
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.sources import content_checksum, from_folder
from treebias.evaluation.finetuning import Classifier
from treebias.evaluation.glue import GLUE_TASKS, measure, read_examples
from treebias.evaluation.items import read_items
from treebias.evaluation.layout import task_files
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.ranking import accuracy, judge, score_items
from treebias.evaluation.reading import explain_times, fitted_rows, gain, read_words
from treebias.evaluation.scorer import load_scorer
from treebias.evaluation.tasks import load_task, read_task

PAIR = {"sentence_good": "owls hunt", "sentence_bad": "owls sing"}
BOXES = {"input_prefix": "the box holds ", "options": ["owls", "mice", "cats", "dogs"], "numops": 0}
EWOK = {
    "Context1": "owls hunt",
    "Context2": "x",
    "Target1": "mice",
    "Target2": "cats",
    "Domain": "d",
}
COMPS = {"prefix_acceptable": "owls", "prefix_unacceptable": "mice", "property_phrase": "hunt"}
WUGS = [{"sentences": "the cats\tthe dogs", "ratio": r} for r in (0.2, "0.7")]


def write(folder, name, rows):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / name


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def scorer(model):
    return load_scorer(model)


@pytest.fixture
def data(tmp_path):
    root = tmp_path / "evaluation_data" / "full_eval"
    write(root, "blimp_filtered/a.jsonl", [PAIR | {"UID": "paradigm", "field": "syntax"}])
    write(root, "supplement_filtered/b.jsonl", [PAIR] * 3)
    write(root, "ewok_filtered/d.jsonl", [EWOK])
    write(root, "entity_tracking/regular.jsonl", [BOXES])
    write(root, "comps/comps_wugs_dist-before.jsonl", [COMPS])
    write(root, "wug_adj_nominalization/wug_adj_nominalization.jsonl", WUGS)
    return root


@pytest.mark.parametrize(
    ("task", "group", "texts"),
    [
        ("blimp_filtered", "paradigm", ["|owls hunt", "|owls sing"]),
        ("supplement_filtered", "b", ["|owls hunt", "|owls sing"]),
        ("ewok_filtered", "d", ["owls hunt| mice", "owls hunt| cats"]),
        ("comps", "wugs_dist_before", ["owls| hunt", "mice| hunt"]),
        ("entity_tracking", "regular_0_ops", [f"the box holds| {o}" for o in BOXES["options"]]),
    ],
)
def test_each_task_scores_the_right_tokens(scorer, data, task, group, texts):
    item = read_items(task, task_files(data, task))[0]
    decode = scorer.tokenizer.decode
    requests = scorer.requests(item.candidates, 0)
    decoded = [f"{decode(tokens[:first])}|{decode(tokens[first:])}" for tokens, first in requests]
    assert (item.group, decoded) == (group, [f"<|endoftext|>{text}" for text in texts])


def test_only_a_start_token_lets_the_first_word_count(model, tmp_path):
    first_differs = {"sentence_good": "owls", "sentence_bad": "mice"}
    write(tmp_path, "blimp/a.jsonl", [first_differs])
    ties = {p: evaluate(model, tmp_path, "blimp", protocol=p)["blimp"].ties for p in PROTOCOLS}
    assert ties == {"may": 0, "final": 1, "corrected": 0}


def test_equal_scores_give_chance_only_when_corrected(data, tmp_path):
    flat = tiny_model(tmp_path / "flat", flat=True)
    scores = {name: evaluate(flat, data, protocol=name) for name in PROTOCOLS}
    for task in ("blimp_filtered", "ewok_filtered", "comps", "entity_tracking"):
        corrected = scores["corrected"][task]
        chance = 25 if task == "entity_tracking" else 50
        assert corrected.score == corrected.chance == corrected.shortest == chance
        assert scores["may"][task].score == scores["final"][task].score == 100
    assert scores["may"]["wug_adj_nominalization"].score == 100
    assert scores["corrected"]["wug_adj_nominalization"].score is None


def test_groups_weigh_alike_within_their_files(tmp_path):
    write(tmp_path, "regular.jsonl", [BOXES, BOXES, BOXES, BOXES | {"numops": 1}])
    write(tmp_path, "ambiref.jsonl", [BOXES])
    items = read_items("entity_tracking", [tmp_path / "regular.jsonl", tmp_path / "ambiref.jsonl"])
    right, wrong = np.array([1, 0, 0, 0]), np.array([0, 1, 0, 0])
    score, groups = accuracy(items, [right, right, right, wrong, right], True)
    assert (score, groups["regular"], groups["regular_0_ops"]) == (75, 50, 100)


def test_a_long_item_is_counted_and_the_shortest_candidate_is_a_baseline(model, tmp_path):
    write(tmp_path, "blimp/a.jsonl", [PAIR | {"sentence_bad": WORDS * 4}, PAIR])
    result = evaluate(model, tmp_path, "blimp")["blimp"]
    assert (result.too_long, result.shortest, result.items) == (1, 75, 2)
    assert "sliding window" in result.note
    assert evaluate(model, tmp_path, "blimp", sample=1)["blimp"].items == 1


def test_the_command_mentions_a_missing_task_only_if_it_is_named(model, data):
    arguments = ["evaluate", str(model), "--data", str(data.parent), "--json", "--protocol", "may"]
    scores = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert scores["supplement_filtered"]["groups"] == {"b": scores["supplement_filtered"]["score"]}
    assert None not in [task["score"] for task in scores.values()]
    assert "reading" not in scores
    missing = evaluate(model, data.parent, ["supplement_filtered", "reading"])["reading"]
    assert (missing.score, missing.measure) == (None, "not run")
    assert "osf.io" in missing.note


def test_blimp_that_cannot_be_fetched_is_not_run(monkeypatch, tmp_path):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path))
    scores = evaluate("never loaded")
    assert list(scores) == ["blimp", "zorro"]
    result = scores["blimp"]
    assert result.score is None
    assert "Download the 67 files in https://" in result.note


def test_blimps_checksum_is_that_of_the_real_files(real_data):
    package = CATALOGUE["blimp"].package
    assert content_checksum(from_folder(package, real_data / "blimp")) == package.checksum


@pytest.mark.parametrize(
    ("task", "line", "cause"),
    [
        ("blimp", '{"sentence_good": "a"', "not_json"),
        ("blimp", "[1]", "not_json"),
        ("blimp", json.dumps(PAIR | {"sentence_bad": "half \ud83d"}), "wrong_value"),
        ("entity_tracking", json.dumps(BOXES | {"options": ["a", "\ud83d"]}), "wrong_value"),
        ("entity_tracking", json.dumps(BOXES | {"numops": 10**400}), "wrong_value"),
        ("blimp", '{"sentence_good": "a"}', "missing_field"),
        ("blimp", '{"sentence_good": "a", "sentence_bad": ""}', "wrong_value"),
        ("entity_tracking", json.dumps(BOXES | {"options": "ab"}), "wrong_value"),
        ("entity_tracking", json.dumps(BOXES | {"numops": "two"}), "wrong_value"),
        ("wug_past_tense", '{"sentences": "one", "ratio": 1}', "wrong_value"),
        ("rte", '{"sentence1": "a", "sentence2": "b", "label": -1}', "wrong_value"),
    ],
)
def test_a_bad_line_is_named_before_the_model_is_loaded(tmp_path, task, line, cause):
    path = write(
        tmp_path, "glue_filtered/rte.valid.jsonl" if task == "rte" else f"{task}/a.jsonl", []
    )
    path.write_text(f"\n{line}\n")
    with pytest.raises(FormatError) as caught:
        evaluate("never loaded", tmp_path, [task])
    assert (caught.value.file, caught.value.line, caught.value.cause) == (str(path), 2, cause)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": ["blimps"]}, "Did you mean 'blimp'"),
        ({"protocol": "june"}, "may, final"),
        ({"data": "no/such"}, "no such folder"),
        ({"rate": 0}, "rate must be above 0"),
    ],
)
def test_wrong_names_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate("never loaded", **arguments)


def test_the_gain_is_the_share_of_what_was_left_unexplained():
    a, b, surprisal, noise = np.random.default_rng(0).normal(size=(4, 20_000))
    times = 3 * a * b + b + surprisal + np.sqrt(3) * noise
    times[0] = np.nan
    assert gain(times, [a, b], surprisal) == pytest.approx(25, abs=1)


def test_reading_times_that_follow_surprisal_are_explained_only_with_the_space(scorer, tmp_path):
    rng = np.random.default_rng(0)
    pairs = [
        (c, w) for c in ("None", "the box", "owls hunt", "cats", "dogs sing") for w in WORDS.split()
    ]
    requests = scorer.requests([(context, f" {word}") for context, word in pairs], None)
    rows = []
    for (context, word), score in zip(pairs, next(scorer.score([requests], 1)), strict=True):
        times = ("RTfirstfix", "RTfirstpass", "RTgopast", "RTrightbound", "self_paced_reading_time")
        others = ("Subtlex_log10", "length", "context_length", "prev_length")
        row = {
            "item": context,
            "word": word,
            "prev_item": "the",
            "prev_word": rng.choice(WORDS.split()),
        }
        rows.append(row | dict.fromkeys(times, -score) | {name: rng.random() for name in others})
    with (tmp_path / "r.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    words = read_words([tmp_path / "r.csv"])
    corrected, may = (
        explain_times(words, scorer, PROTOCOLS[p]).groups for p in ("corrected", "may")
    )
    assert corrected == pytest.approx({"eye_tracking": 100, "self_paced": 100}, abs=0.01)
    assert may["eye_tracking"] < 50


def test_glue_learns_from_the_last_token_and_cannot_from_the_first(model, tmp_path):
    rows = [
        {"sentence1": "the box holds", "sentence2": f" {animal}", "label": int(animal < "e")}
        for animal in ("owls", "mice", "cats", "dogs")
    ]
    write(tmp_path, "glue_filtered/rte.train.jsonl", rows * 16)
    write(tmp_path, "glue_filtered/rte.valid.jsonl", rows)
    write(
        tmp_path,
        "glue_filtered/wsc.valid.jsonl",
        [{"text": "a", "span1_text": "b", "span2_text": "c", "label": 0}],
    )
    result = {
        name: evaluate(model, tmp_path, "glue_filtered", protocol=name, rate=3e-3)["glue_filtered"]
        for name in ("corrected", "may")
    }
    assert (result["corrected"].groups, result["may"].groups) == ({"rte": 100}, {"rte": 50})
    assert "wsc.train.jsonl" in result["may"].note
    assert evaluate(model, tmp_path)["glue_filtered"].score is None


def test_the_official_pooling_depends_on_the_first_token_alone(scorer):
    rows = [[5, 6, 7], [5, 9], [6, 6, 7]]
    with torch.no_grad():
        first, last = (Classifier(scorer.model, 2, p, 0).eval()(rows) for p in (False, True))
    assert torch.allclose(first[0], first[1], atol=1e-6)
    assert not torch.allclose(first[0], first[2], atol=1e-3)
    assert not torch.allclose(last[0], last[1], atol=1e-3)


def test_grouping_by_length_changes_no_rows_answer(scorer):
    rng = np.random.default_rng(0)
    rows = [rng.integers(100, size=rng.integers(1, 17)).tolist() for _ in range(200)]
    classifier = Classifier(scorer.model, 2, True, 0).eval()
    with torch.no_grad():
        alone = torch.cat([classifier([row]) for row in rows])
        assert torch.allclose(classifier(rows), alone, atol=1e-4)


def test_glue_counts_the_rows_that_it_cuts(model, tmp_path):
    short = {"sentence1": "owls", "sentence2": " hunt", "label": 0}
    write(tmp_path, "glue_filtered/rte.train.jsonl", [short, short | {"sentence1": WORDS * 9}] * 2)
    write(tmp_path, "glue_filtered/rte.valid.jsonl", [short, short | {"sentence2": WORDS * 9}])
    result = evaluate(model, tmp_path, "rte", epochs=1)["rte"]
    assert result.too_long == 1
    assert "2 train and 1 valid" in result.note


def test_glues_rate_and_f1():
    recipe = CosineRecipe(steps=100, batch=1, rate=1.0, evaluations=1)
    assert [recipe.rate_at(t) for t in (0, 3, 6, 53, 100)] == pytest.approx([0, 0.5, 1, 0.55, 0.1])
    predicted, labels = np.array([1, 1, 0, 0, 0]), np.array([1, 0, 1, 0, 0])
    assert [measure(GLUE_TASKS[name], predicted, labels) for name in ("mrpc", "rte")] == [50, 60]


def test_every_real_file_is_read(real_data):
    root = real_data / "babylm_eval"
    sizes = {"blimp_filtered": 3667, "supplement_filtered": 5218, "entity_tracking": 9483}
    assert {task: len(read_items(task, task_files(root, task))) for task in sizes} == sizes
    words = read_words(task_files(root, "reading"))
    assert (len(words), words[320].current) == (1726, ("None", "of"))
    for file in task_files(root, "glue_filtered"):
        assert read_examples(GLUE_TASKS[file.name.partition(".")[0]], file)


@pytest.fixture(scope="module")
def distilgpt2():
    if not os.environ.get("TREEBIAS_TEST_MODELS"):
        pytest.skip("TREEBIAS_TEST_MODELS is not set, so no model is downloaded")
    return load_scorer("distilbert/distilgpt2")


OFFICIAL = reference("babylm_distilgpt2")
QUICK = [("final", "wug_past_tense")]


@pytest.mark.parametrize(
    ("protocol", "task"),
    [
        pytest.param(p, t, marks=[] if (p, t) in QUICK else pytest.mark.slow)
        for p in ("final", "may")
        for t in OFFICIAL[p]
    ],
)
def test_the_official_pipelines_figures(real_data, distilgpt2, protocol, task):
    expected, files = OFFICIAL[protocol][task], task_files(real_data / "babylm_eval", task)
    if task == "reading":
        result = explain_times(read_words(files), distilgpt2, PROTOCOLS[protocol])
        assert result.groups == pytest.approx(expected, abs=0.005)
        return
    items = [item for f in files for item in read_items(task, [f])[:: expected["every_nth_line"]]]
    chosen = PROTOCOLS[protocol]
    result = judge(task, score_items(items, distilgpt2, distilgpt2.start_for(chosen)), chosen)
    assert result.score == pytest.approx(expected["score"], abs=0.005)
    assert result.groups == pytest.approx(expected.get("groups", result.groups), abs=0.005)


def test_a_sample_keeps_each_item_of_ewok_with_its_counterpart(tmp_path):
    file = write(tmp_path, "d.jsonl", [EWOK] * 12)
    assert [i.line.number for i in read_task("ewok_filtered", [file], 4).items] == [1, 2, 7, 8]


def test_only_may_can_spare_the_human_ratios(tmp_path, model):
    folder = write(tmp_path, "wug_past_tense/a.jsonl", [{"sentences": "owls\tmice"}]).parent
    assert evaluate(model, folder, protocol="may")["wug_past_tense"].items == 1
    with pytest.raises(FormatError, match=r"a\.jsonl:1: missing_field"):
        evaluate(model, folder)


def test_readings_chance_is_what_noise_gains_on_the_complete_rows(real_data):
    words = read_words(task_files(real_data / "babylm_eval", "reading"))
    sizes = fitted_rows(words)
    assert [rows for rows, _ in sizes.values()] == [1696, 1497]
    assert sizes["self_paced"][1] == pytest.approx(100 / (1497 - 16))


def test_a_cut_off_model_or_a_wrong_folder_is_named(tmp_path):
    weights = tiny_model(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot load this model"):
        load_scorer(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        load_scorer(tmp_path / "absent")


@pytest.mark.parametrize("end", ["\n", "\r\n\r\n"])
def test_zorro_has_the_grammatical_sentence_second(tmp_path, end):
    (folder := tmp_path / "zorro").mkdir()
    lines = ["owls hunts .", "owls hunt .", "the mice sings .", "the mice sing ."]
    (folder / "agreement.txt").write_text(end.join(lines), "utf-8-sig", newline="")
    (folder / "LICENSE.txt").write_text("Free.")
    items = load_task("zorro", tmp_path, None).items
    assert [text for item in items for _, text in item.candidates] == [
        lines[i] for i in (1, 0, 3, 2)
    ]
    assert {item.group for item in items} == {"agreement"}
    (folder / "agreement.txt").write_text("\n".join(lines[:3]))
    with pytest.raises(FormatError, match=r"agreement\.txt:3: missing_field.* no partner"):
        load_task("zorro", tmp_path, None)


def test_a_sample_of_zorro_has_each_of_its_alternating_templates(tmp_path):
    lines = (
        f"{n} {sentence} .\n"
        for n in range(200)
        for sentence in ("owl hunt", "owl hunts", "owls hunts", "owls hunt")
    )
    (file := tmp_path / "agreement.txt").write_text("".join(lines))
    items = read_task("zorro", [file], 100).items
    assert 40 < sum("owls" in item.candidates[0][1] for item in items) < 60
