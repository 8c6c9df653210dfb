"""A user's minimal pairs are read rightly from the files that people really save."""

import json

import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from treebias.api import FormatError, InputError, evaluate
from treebias.core import decoder
from treebias.core.settings import Architecture
from treebias.core.text import train_tokenizer
from treebias.data.models.saving import save_model
from treebias.evaluation.pairs import load_pairs
from treebias.parameters import check_parameters
from treebias.run.plan import plan_run

PAIRS = [('"Go," she said; and we went.', "Go she."), ("None", "Él é")]
QUOTED = '"""Go,"" she said; and we went."'
SAVED = {
    "plain.csv": f"sentence_good,sentence_bad\n{QUOTED},Go she.\nNone,Él é\n",
    "excel.csv": f"\ufeffsep=;\r\nN;Bad;Good;;\r\n1;Go she.;{QUOTED};;\r\n2;Él é;None;;\r\n;;;;",
    "titled.csv": f"My pairs,\n,\nSentence Good,Sentence Bad\n{QUOTED},Go she.,\nNone,Él é",
    "typed.csv": f'grammatical, ungrammatical\n{QUOTED}, "Go she."\n\nNone , Él é \n',
    "sheet.tsv": f"good\tbad\n{QUOTED}\tGo she.\nNone\tÉl é\n",
    "typed.txt": "acceptable\tunacceptable\r" + "\r".join(map("\t".join, PAIRS)),
    "joined.csv": f"good,bad\n{QUOTED},Go she.\n\ufeffGood,Bad\nNone,Él é\n",
    "noted.csv": f'good,bad,note\n{QUOTED},Go she.,"two\nlines"\nNone,Él é,\n',
    "lines.JSONL": "\n".join(json.dumps({"Good": a, "bad": b, "n": 1}) for a, b in PAIRS),
}


def written(folder, name, text):
    (path := folder / name).parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize("name", SAVED)
def test_every_usual_file_gives_the_same_pairs(tmp_path, name):
    items = load_pairs(written(tmp_path, name, SAVED[name])).items
    assert [tuple(text for _, text in item.candidates) for item in items] == PAIRS
    assert {item.group for item in items} == {name.partition(".")[0]}


@pytest.mark.parametrize(
    ("name", "text", "line", "message"),
    [
        ("a.csv", "Owls hunt.,Owls hunts.\n", 1, "no header .*'good' and 'bad'"),
        ("a.csv", "good,wrong\na,b\n", 1, "begins with 'good,wrong'.*--good and --bad"),
        ("a.jsonl", '{"sen": "a", "wrong": "b"}', 1, "has sen, wrong.*--good and --bad"),
        ("a.csv", "sentence,label\nA b.,good\nB a.,bad\n", 1, "no header names"),
        ("a.csv", "x,y,p,q\nA b.,B a.,good,bad\nD c.,C d.,bad,good\n", 1, "If this row is the"),
        ("a.csv", "A b.,B a.,good,bad\nD c.,C d.,bad,good\n", 2, "second header"),
        ("a.tsv", "Pairs\n1\tA b.\tB a.\nn\tgood\tbad\n2\tC d.\tD c.\n", 2, "above line 3"),
        ("a.csv", "A b.;B a.\ngood;bad;group\nC d.;D c.;x\n", 1, "above line 2"),
        ("a.csv", "good,bad\nA b.,B a.\nBad Sentence,Good Sentence\n", 3, "second header"),
        ("a.csv", "good,bad\nA b.,B a.\nungrammatical,grammatical\n", 3, "second header"),
        ("a.csv", "good,bad\nA b.,B a.\nwrong_sen,sen\n", 3, "second header"),
        ("a.csv", "n,good,bad\n1,A b.,B a.\ngood,bad,my note\n", 3, "second header"),
        ("a.csv", "good,bad,group\nA b.,B a.,x\ngood,group,bad\n", 3, "second header"),
        ("a.csv", "good,bad\nA b.,B a.\nbad;good\n", 3, "2 columns.* has 1"),
        ("a.csv", 'good,bad\n"A b.,B a.\nC d.,D c.\nE f.",F e.\n', 2, "quotation mark"),
        ("a.csv", 'good,bad\nA b.,"B a.\nC d.,D c."\n', 2, "quotation mark"),
        ("a.csv", 'good,bad\nA b.,B a.\n"C d.,D c.\nE f.,F e.\n', 3, "quotation mark"),
        ("a.csv", 'good,bad\n"Go" he said.,Go he.\n', 2, "quotation mark"),
        ("a.csv", 'good,bad\n"A b.,B a."\n', 2, "quotation mark"),
        ("a.tsv", 'good\tbad\n"A.\tB.\nC."\tD.\n"""E"""\tF\n', 2, "quotation mark"),
        ("a.csv", "good,bad,group\na,b,Order\nc,d,order\n", 3, "almost alike"),
        ("a.csv", "good,bad,group\na,b,order\nc,d,order.\n", 3, "almost alike"),
        ("a.csv", "good,bad\nA\u00a0b.,B a.\n", 2, "invisible character"),
        ("a.jsonl", '{"sentence_bad": "a"}', 1, "needs the fields 'sentence_good'"),
        ("a.csv", b"PK\x03\x04\x14\0", 1, "save the table as CSV"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1", 1, "save the table as CSV"),
        ("a.csv", "good,bad\ngood,bad\n", 1, "no items"),
        ("a.csv", "good,bad\na,b\nWell, yes.,No.\n", 3, "has 3.*quotation marks"),
        ("a.csv", "good,bad\na,b\n\nc,\n", 4, "sentence .*is empty"),
        ("a.csv", "good,bad,good\na,b,c\n", 1, "two columns are named 'good'"),
        ("a.csv", "good,bad,group\na,b,x\nc,d,\n", 3, "no group"),
        ("a.csv", "good,bad\n", 1, "no items"),
        ("a.csv", "good,bad\né,b\n".encode("cp1252"), 2, "save it as plain text in UTF-8"),
        ("a.jsonl", '{"good": "a", "bad": "b"}\n{"good": "a", "bad": 3}', 2, "bad must be text"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, name, text, line, message):
    with pytest.raises(FormatError, match=message) as caught:
        load_pairs(path := written(tmp_path, name, text))
    assert (caught.value.file, caught.value.line) == (str(path), line)


def test_a_folder_gives_a_group_for_each_file_unless_a_column_names_one(tmp_path):
    for name in ("a/one.csv", "b/one.csv", "README.txt", ".hidden.csv", "notes.docx"):
        written(tmp_path, name, "good,bad\na,b\n" if "one" in name else "no pairs")
    written(tmp_path, "two.csv", "uid,good,bad,Phenomenon\n1,a,b,islands\n" * 2)
    written(tmp_path, "zero.csv", "uid,good,bad\n1,a,b\n")
    assert [item.group for item in load_pairs(tmp_path).items] == [
        "a/one",
        "b/one",
        "islands",
        "islands",
        "zero",
    ]
    with pytest.raises(InputError, match=r"holds no \.csv"):
        load_pairs(written(tmp_path, "c/x.docx", "").parent)


def sentences(source):
    return [tuple(item.texts) for item in load_pairs(source).items]


def groups(source):
    return [item.group for item in load_pairs(source).items]


def test_quotation_marks_typed_between_tabs_stay_text(tmp_path):
    pairs = [("A b.", '"B a.'), ("C d.", "D c."), ("E f.", 'F e."')]
    text = "\n".join(map("\t".join, [("good", "bad"), *pairs]))
    assert sentences(written(tmp_path, "a.tsv", text)) == pairs


def test_a_no_break_space_stays_where_it_is_meant(tmp_path):
    pairs = [("Il dort\u00a0!", "Il dors\u00a0!"), ("Oui\u00a0!", "Oui !")]
    text = "\n".join(map(",".join, [("good", "bad"), *pairs]))
    assert sentences(written(tmp_path, "a.csv", text)) == pairs


def test_a_dialogue_keeps_its_line_break(tmp_path):
    pair = ("A: Well, who?\nB: Oh, she.", "A: Well, who?\nB: Oh, it.")
    pd.DataFrame([pair], columns=["good", "bad"]).to_csv(tmp_path / "a.csv", index=False)
    assert sentences(tmp_path / "a.csv") == [pair]


def test_labels_beside_real_sentences_are_no_header(tmp_path):
    path = written(tmp_path, "a.csv", "good,bad,ann,bob\nA b.,B a.,good,bad\n")
    assert sentences(path) == [("A b.", "B a.")]


def test_names_that_print_alike_are_one_group_in_all_files(tmp_path):
    names = ["é b", "e\u0301 b", "é\u00a0b", "é  b\u200b"]
    written(tmp_path, "a.csv", "good,bad,group\n" + "".join(f"a,b,{name}\n" for name in names))
    written(tmp_path, "e\u0301 b.csv", "good,bad\na,b\n")
    assert groups(tmp_path) == ["é b"] * 5


MULTI = "wrong_sen\tsen\tphenomenon\nB a.\tA b.\tSV-#\nD c.\tC d.\tSV-P\n"
NAMED = {"good": "sen", "bad": "Wrong Sen"}


def test_the_user_names_the_columns_and_the_grouping(tmp_path):
    source = {"path": written(tmp_path, "eng.tsv", MULTI), **NAMED}
    assert sentences(source) == [("A b.", "B a."), ("C d.", "D c.")]
    assert groups(source | {"group": "file"}) == ["eng", "eng"]
    assert groups(source | {"group": "sen"}) == ["A b.", "C d."]
    assert groups(source | {"group": "none"}) == ["all", "all"]
    usual = written(tmp_path, "usual.csv", "good,bad,group\nA b.,B a.,SV-#\nC d.,D c.,SV-P\n")
    assert groups({"path": usual, "group": "file"}) == ["usual", "usual"]
    assert load_pairs(usual).digest == load_pairs(source | {"group": "phenomenon"}).digest
    lines = written(tmp_path, "a.jsonl", '{"bad": "x", "good": "y", "wrong_sen": "b", "sen": "a"}')
    assert sentences({"path": lines, **NAMED}) == [("a", "b")]


def test_an_ordinary_file_has_the_digest_that_it_always_had(tmp_path):
    path = written(tmp_path, "a.csv", "good,bad,group\nA b.,B a.,x\nC d.,D c.,y\n")
    assert load_pairs(path).digest[:16] == "66dba58875102c2b"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"good": "sen"}, "both the good and the bad"),
        ({"good": "sen", "bad": "Sen"}, "cannot be both"),
        ({"good": "sen", "bad": "wrong"}, "columns 'sen' and 'wrong'"),
        (NAMED | {"group": "kind"}, "'kind'.*one of: wrong_sen, sen, phenomenon"),
        (NAMED | {"groups": "phenomenon"}, "Did you mean 'group'"),
        (NAMED | {"group": ["phenomenon"]}, "group must be a name"),
        ({"path": None}, 'needs a "path"'),
    ],
)
def test_columns_that_are_wrongly_named_are_refused(tmp_path, given, message):
    source = {"path": written(tmp_path, "eng.tsv", MULTI)} | given
    with pytest.raises(InputError, match=message):
        load_pairs(source)


def test_a_run_takes_the_columns_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, "eng.tsv", MULTI)
    given = json.dumps({"path": "eng.tsv", **NAMED, "group": "phenomenon"})
    plan = plan_run({"scale": "smoke", "pairs": given}, ["4.1"])
    monkeypatch.chdir(tmp_path.parent)  # a notebook runs in another folder
    (parameters,) = json.loads(json.dumps(list(plan.parameters.values())))
    assert groups(check_parameters(parameters)["pairs"]) == ["SV-#", "SV-P"]


def test_a_sample_is_taken_from_each_file(tmp_path):
    for name in ("a.csv", "b.csv"):
        written(tmp_path, name, "good,bad\n" + "a,b\n" * 6)
    data = load_pairs(tmp_path, sample=2)
    assert ([item.line.number for item in data.items], data.total) == ([2, 5, 2, 5], 12)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tokenizer, folder = train_tokenizer(["owls hunt mice"], 270), tmp_path_factory.mktemp("model")
    network = decoder.new_model(Architecture(1, 8, 2, 64, 0), tokenizer.get_vocab_size(), 0)
    save_model(network, tokenizer, folder)
    return folder


def test_each_pair_has_its_log_probabilities_and_keeps_its_columns(model, command, tmp_path):
    rows = "good,bad,group,line\nowls hunt,owls huntzq,a,=1\nmicezq,mice,a,x\nowls,owls,b,y\n"
    done = command(
        "evaluate", model, "--pairs", written(tmp_path, "p.csv", rows), "--scores", "out.csv"
    )
    scores = pd.read_csv("out.csv")
    assert scores[["line", "right", "your_line"]].to_numpy().tolist() == [
        [2, 1, "'=1"],
        [3, 0, "x"],
        [4, 0.5, "y"],
    ]
    assert done.stdout.splitlines()[1].split()[:3] == ["pairs", "3", "50.00"]
    tokenizer = AutoTokenizer.from_pretrained(model)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer("owls hunt").input_ids]])
    loss = AutoModelForCausalLM.from_pretrained(model)(ids, labels=ids).loss.item()
    assert scores.good_score[0] == pytest.approx(-loss * (ids.shape[1] - 1), abs=1e-3)
    assert list(evaluate(model, pairs=tmp_path / "p.csv")) == ["pairs"]


def test_the_command_names_the_columns_and_keeps_all_others(model, command, tmp_path):
    written(tmp_path, "p.csv", "sen,wrong_sen,kind,group,source\nowls,owlszq,a,mine,owls\n")
    options = ["--good", "sen", "--bad", "wrong_sen", "--group", "kind", "--scores", "out.csv"]
    assert command("evaluate", model, "--pairs", "p.csv", *options).returncode == 0
    shown = ["group", "good", "right", "kind", "your_group", "source"]
    assert pd.read_csv("out.csv")[shown].to_numpy().tolist() == [
        ["a", "owls", 1, "a", "mine", "owls"]
    ]


@pytest.mark.parametrize(
    "options",
    [
        ["--group", "kind", "--task", "blimp"],
        ["--epochs", 2, "--pairs", "p.csv"],
        ["--rate", 0.1, "--pairs", "p.csv"],
        ["--seed", 42, "--sample", 1, "--pairs", "p.csv"],
        ["--sample", 1, "--data", "wug_past_tense"],
    ],
)
def test_an_option_that_would_do_nothing_is_refused(command, tmp_path, options):
    written(tmp_path, "p.csv", SAVED["plain.csv"])
    written(tmp_path, "wug_past_tense/a.jsonl", '{"sentences": "a\\tb", "ratio": 1}')
    done = command("evaluate", "never-loaded", *options)
    assert done.returncode == 2
    assert done.stderr.lstrip("-").startswith(options[0].lstrip("-"))


@pytest.mark.parametrize("pairs", ["p.csv", "."])
def test_the_scores_never_replace_or_join_the_pairs(model, command, tmp_path, pairs):
    path = written(tmp_path, "p.csv", SAVED["plain.csv"])
    done = command("evaluate", model, "--pairs", pairs, "--scores", "p.csv")
    assert (done.returncode, path.read_bytes()) == (2, SAVED["plain.csv"].encode())
