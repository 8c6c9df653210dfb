"""Several models are compared on the same items, and a mistake is refused before any is scored."""

import json
import shutil
import weakref
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest

from support import WORDS, run, tiny_model
from treebias.api import InputError, evaluate, evaluate_all
from treebias.evaluation import scorer
from treebias.evaluation.tasks import read_task

PARADIGMS = {"passive": "s-selection", "causative": "argument_structure", "npi_1": "npi_licensing"}
ON_BLIMP = ["--data", "data", "--task", "blimp"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return tiny_model(folder / "sharp"), tiny_model(folder / "flat", flat=True)


def write(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


@pytest.fixture(autouse=True)
def folder(saved, tmp_path, monkeypatch):
    """Work beside three models, and three paradigms of 4, 8 and 12 pairs."""
    monkeypatch.chdir(tmp_path)
    sharp, flat = saved
    for name, model in {"sharp": sharp, "flat": flat, "100%_copy": sharp}.items():
        shutil.copytree(model, name)
    pairs = permutations(WORDS.split(), 2)
    for size, (paradigm, term) in zip((4, 8, 12), PARADIGMS.items(), strict=True):
        about = {"UID": paradigm, "field": "syntax", "linguistics_term": term}
        chosen = [next(pairs) for _ in range(size)]
        rows = [about | {"sentence_good": good, "sentence_bad": bad} for good, bad in chosen]
        write(f"data/blimp/{paradigm}.jsonl", rows)


def test_one_command_compares_three_models_and_its_files_agree(command):
    outputs = ["--table", "out/t.csv", "--scores", "out/s.csv", "--json"]
    done = command("evaluate", "sharp", "flat", "100%_copy", *ON_BLIMP, *outputs)
    printed = json.loads(done.stdout)
    table, items = pd.read_csv("out/t.csv"), pd.read_csv("out/s.csv")

    by_paradigm = 100 * items.groupby(["model", "phenomenon", "group"]).right.mean()
    for row in table.itertuples():
        paradigms = by_paradigm[row.model]
        result = printed["models"][row.model]["blimp"]
        if pd.notna(row.phenomenon):
            paradigms, result = paradigms[row.phenomenon], result["phenomena"][row.phenomenon]
        assert row.score == pytest.approx(paradigms.mean()) == result["score"]
        assert [row.low, row.high] == pytest.approx(result["interval"])
        assert row.low <= row.score <= row.high
    assert set(table.phenomenon.dropna()) == {"argument_structure", "npi_licensing"}
    assert (len(table), len(items), set(table.start_token)) == (9, 72, {"<|endoftext|>"})

    tests = pd.DataFrame(printed["differences"]).set_index(["model", "against"])
    sharp = evaluate("sharp", "data", "blimp")["blimp"].score
    assert tests.difference["flat", "sharp"] == pytest.approx(50 - sharp)
    assert tests.loc[("100%_copy", "sharp"), ["difference", "p"]].tolist() == [0, 1]
    assert tests.p_holm.min() == pytest.approx(min(1, 3 * tests.p.min()))


def test_the_latex_table_escapes_names_and_keeps_its_remarks_in_comments(command):
    done = command("evaluate", "sharp", "100%_copy", *ON_BLIMP, "--sample", 4, "--table", "t.tex")
    comments, table = Path("t.tex").read_text("utf-8").split(r"\begingroup")
    assert all(line.startswith("%") for line in comments.splitlines())
    for said in ("<|endoftext|>", "12 of 24", "Holm", "95%"):
        assert said in comments
        assert said in done.stdout
    assert r"& sharp & 100\%\_copy \\" in table
    assert r"npi\_licensing & 4 &" in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_table_compiles(command):
    command("evaluate", "sharp", "flat", "100%_copy", *ON_BLIMP, "--table", "t.tex")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("p.tex").write_text(
        start + r"\begin{table}\input{t}\end{table}\end{document}", encoding="utf-8"
    )
    done = run(["pdflatex", "-halt-on-error", "p.tex"])
    assert (done.returncode, "Overfull" in done.stdout) == (0, False)


def test_only_one_model_is_in_memory_at_a_time(monkeypatch):
    loaded, load_scorer = [], scorer.load_scorer

    def load_alone(source):
        assert not any(model() for model in loaded)
        new = load_scorer(source)
        new.model.itself = [new.model]  # as a hook would
        loaded.append(weakref.ref(new.model))
        return new

    monkeypatch.setattr(scorer, "load_scorer", load_alone)
    assert len(evaluate_all(["sharp", "flat", "100%_copy"], "data", "blimp").scores) == 3
    assert len(loaded) >= 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["./missing"], "no such folder"),
        (["damaged"], "damaged: cannot load"),
        (["flat@step1"], "revisions"),
        (["./sharp"], "same model"),
        (["--table", "t.pdf"], ".tex"),
        (["--table", "sharp/config.json/t.tex"], "cannot write"),
        (["--table", f"{'long' * 100}.tex"], "cannot write"),
        (["--table", "folder.tex"], "is a folder"),
        (["--table", "t.csv", "--scores", "T.csv"], "would be lost"),
        (["--scores", "link.csv"], "a file of blimp"),
    ],
)
def test_a_mistake_is_refused_before_any_model_is_scored(command, monkeypatch, arguments, said):
    monkeypatch.delattr(scorer.Scorer, "score")
    shutil.copytree("flat", "damaged")
    Path("damaged/model.safetensors").write_bytes(b"cut short")
    Path("folder.tex").mkdir()
    Path("link.csv").hardlink_to("data/blimp/npi_1.jsonl")
    before = sorted(Path().rglob("*"))
    done = command("evaluate", "sharp", "flat", *arguments, *ON_BLIMP)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert sorted(Path().rglob("*")) == before


def test_tasks_without_an_accuracy_are_shown_without_a_test(command):
    row = {"sentence1": "owls", "sentence2": "hunt"}
    for split in ("train", "valid"):
        write(f"data/glue_filtered/rte.{split}.jsonl", [row | {"label": n % 2} for n in range(4)])
    wugs = [{"sentences": f"{word}\tcats", "ratio": len(word)} for word in WORDS.split()]
    write("data/wug_past_tense/a.jsonl", wugs)
    tasks = ["glue_filtered", "wug_past_tense", "comps"]
    result = evaluate_all(["sharp", "flat"], "data", tasks, epochs=1)
    table = result.table()
    assert table.task.tolist() == 2 * tasks[:2]
    assert table.score.notna().tolist() == [True, True, True, False]  # a flat model never varies
    assert table.low.isna().all()
    assert result.differences().empty
    assert str(result).count("comps") == 1
    done = command("evaluate", "sharp", "--data", "data", "--task", "rte", "--scores", "s.csv")
    assert (done.returncode, done.stdout) == (2, "")


def test_folders_are_named_by_as_little_of_their_paths_as_tells_them_apart(tmp_path):
    folders = [shutil.copytree("flat", tmp_path / run / "final") for run in ("a", "b")]
    assert list(evaluate_all(folders, "data", "blimp").scores) == ["a/final", "b/final"]
    assert list(evaluate_all(folders[0], "data", "blimp").scores) == ["final"]
    named = evaluate_all({"items": folders[0], "theirs": folders[1]}, "data", "blimp")
    assert list(named.for_reading())[-2:] == ["items", "theirs"]
    with pytest.raises(InputError, match="no model"):
        evaluate_all([])


@pytest.mark.parametrize(("protocol", "token"), [("corrected", "<|endoftext|>"), ("final", None)])
def test_the_start_token_is_the_one_that_was_used(protocol, token):
    assert evaluate("sharp", "data", "blimp", protocol=protocol)["blimp"].start_token == token


def test_of_several_wrong_options_the_best_is_shown():
    options = ["owls", "mice and many more", "cats", "dogs and more"]
    row = {"input_prefix": "the box holds ", "options": options, "numops": 0}
    write("data/entity_tracking/regular.jsonl", [row])
    (item,) = evaluate("flat", "data", "entity_tracking")["entity_tracking"].by_item
    assert (item["bad"], item["right"], item["phenomenon"]) == (
        "the box holds cats",
        0.5,
        "regular",
    )


def test_a_users_column_gives_way_to_the_models_name():
    Path("p.csv").write_text("good,bad,model\nowls,mice,mine\n", encoding="utf-8")
    items = evaluate_all(["sharp", "flat"], pairs="p.csv").by_item()
    assert (items.model.tolist(), set(items.your_model)) == (["sharp", "flat"], {"mine"})


def test_the_phenomena_are_those_of_the_benchmarks_authors(real_data):
    summary = real_data / "blimp" / "raw_results" / "summary" / "models_summary.jsonl"
    published = pd.read_json(summary, lines=True).query("UID != 'overall'")
    blimp = read_task("blimp", sorted(real_data.glob("blimp/*.jsonl")), 1).items
    assert {item.group: item.phenomenon for item in blimp} == dict(
        zip(published.UID, published.linguistics_term, strict=True)
    )
    zorro = read_task("zorro", sorted(real_data.glob("zorro/*.txt")), 1).items
    assert len({item.phenomenon for item in zorro}) == 13
