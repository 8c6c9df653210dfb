import os

import numpy as np
import pytest

from treebias.core.errors import InputError
from treebias.parameters import check_parameters
from treebias.presets.scales import get_scale
from treebias.run.notebooks import find_notebooks
from treebias.run.plan import plan_run


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("seeds", 3, [0, 1, 2]),
        ("seeds", "2", [0, 1]),
        ("seeds", "[4, 7]", [4, 7]),
        ("seeds", "4,7", [4, 7]),
        ("recompute", "false", False),
        ("overrides", '{"layers": 3}', {"layers": 3}),
        ("word_heads", "2 0 2", [2, 0, 2]),
        ("word_heads", 0, [0]),
        ("models", "gpt2", ["gpt2"]),
        ("models", '["gpt2", "a/b"]', ["gpt2", "a/b"]),
        ("right_bias", "1", 1.0),
        ("other_treebanks", '{"Chinese": "sinica"}', {"Chinese": "sinica"}),
        ("treebank", f"{{'test': {__file__!r}}}", {"test": __file__}),
    ],
)
def test_strings_from_a_command_line_are_understood(name, value, expected):
    assert check_parameters({name: value}) == {name: expected}


@pytest.mark.parametrize(
    ("given", "only", "message"),
    [
        ({"scale": "labtop"}, [], "Did you mean 'laptop'"),
        ({"sedes": "2"}, [], "Did you mean 'seeds'"),
        ({"widht": "64"}, [], "Did you mean 'width'"),
        ({"overrides": "{'layer': 3}"}, [], "Did you mean 'layers'"),
        ({"encoding": "ark"}, [], "Did you mean 'arc'"),
        ({"precision": "bf-16"}, [], "Did you mean 'bf16'"),
        ({"text": "browm"}, [], "Did you mean 'brown'"),
        ({}, ["3.1_encoding"], "Did you mean '3.1_encodings'"),
        ({"tree": "(S (NN a))"}, ["4.1"], "tree is a parameter of pretraining/3.1"),
        ({"seeds": "many"}, [], "seeds must be a count"),
        ({"seeds": "0"}, [], "seeds must be a count"),
        ({"seeds": "[1, 1]"}, [], "distinct seeds"),
        ({"seeds": "true"}, [], "seeds must be a count"),
        ({"recompute": "maybe"}, [], "true or false"),
        ({"layers": "2.5"}, [], "layers must be a whole number"),
        ({"layers": "0"}, [], "layers must be at least 1"),
        ({"text_rate": "nan"}, [], "text_rate must be a number"),
        ({"dropout": "1"}, [], "below 1"),
        ({"width": "50"}, [], "multiple of heads"),
        ({"tree": "(S (NN a)"}, [], "unclosed_bracket"),
        ({"sentence": "two words"}, [], "2 words but 10 heads"),
        ({"dependency_treebank": "no/such.conllu"}, [], "no such file"),
        ({"treebank": "ptb-sampel"}, [], "Did you mean 'ptb-sample'"),
        ({"other_treebanks": "sinica"}, [], "must be a dictionary"),
        ({"other_treebanks": "{'English': 'sinica'}"}, [], "as `treebank`"),
        ({"pooling": "max"}, [], "Choose from: mean, first, last"),
        ({"right_bias": "much"}, [], "right_bias must be a number"),
        ({"lm_width": "50"}, [], "multiple of lm_heads"),
        ({"lstm_optimizer": "sgd"}, [], "Choose from: adamw, muon, averaged-sgd"),
    ],
)
def test_a_run_is_refused_before_any_work(tmp_path, given, only, message):
    with pytest.raises(InputError, match=message):
        plan_run(given | {"out_dir": str(tmp_path / "out")}, only)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("notes.txt", "a,b.txt", "model/config.json", "other/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    return tmp_path


@pytest.fixture(scope="module")
def parameter_names():
    return {name for notebook in find_notebooks() for name in notebook.defaults}


@pytest.mark.parametrize(
    "value", [None, "", " ", 0, -1, 1.5, True, [], [[]], {}, {1: 2}, "no/such"]
)
def test_any_value_is_taken_or_refused_by_the_parameters_name(files, parameter_names, value):
    for name in parameter_names:
        try:
            message = name if name in check_parameters({name: value}) else ""
        except InputError as error:
            message = str(error).lower()
        assert name.removesuffix("s") in message


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"out_dir": "notes.txt"}, r"out_dir: .*notes.txt is a file, where a folder"),
        ({"out_dir": "notes.txt/figures"}, r"out_dir: .*notes.txt is a file"),
        ({"out_dir": ""}, "out_dir must be a folder"),
        ({"task_data": "notes.txt"}, r"task_data: .*notes.txt is a file"),
        ({"task_data": "other"}, r"task_data: .*holds no task's files"),
        ({"model": "./modle"}, "model: ./modle: no such folder"),
        ({"model": "notes.txt"}, "model: notes.txt is a file"),
        ({"model": ["gpt2"]}, "model must be one model's name"),
        ({"models": ["gpt2", "other"]}, "models: other: holds no config.json"),
        ({"models": "gpt2,model"}, r'Write a list as \["gpt2", "model"\]'),
        ({"glue": "[rte,mrpc]"}, r'Write a list as \["rte", "mrpc"\]'),
        ({"questions": "muon, size"}, r'Write a list as \["muon", "size"\]'),
        ({"seeds": 1234}, r"for one seed, write \[1234\]"),
        ({"treebank": "{test: notes.txt}"}, "treebank must be a name, a path, or splits"),
        ({"other_treebanks": {"Chinese": "sinca"}}, r"other_treebanks\['Chinese'\]: sinca"),
        ({"other_treebanks": {"": "sinica"}}, "other_treebanks must be a dictionary"),
        ({"other_treebanks": {"english": "sinica"}}, "as `treebank`"),
        ({"overrides": {"seeds": 2}}, "seeds is a parameter"),
        ({"overrides": {"text": "[brown,gutenberg]"}}, "text: .* Write a list"),
        ({"overrides": {"text": ["notes.txt", "./notes.txt"]}}, "text names ./notes.txt twice"),
        ({"overrides": {"lm_text": "no/such"}}, "lm_text: no/such: no such file"),
        ({"overrides": {"text_tokenizer": ""}}, "text_tokenizer must be a name"),
        ({"overrides": {"dependency_treebank": "sinica"}}, "dependency_treebank: sinica is a"),
    ],
)
def test_a_mistake_is_told_with_its_parameter_and_cause(files, given, message):
    with pytest.raises(InputError, match=message):
        check_parameters({"scale": "smoke"} | given)


def test_a_folder_that_cannot_be_written_to_is_refused(files, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: path != files / "other")  # root may
    with pytest.raises(InputError, match=r"out_dir: you may not write in .*other\."):
        check_parameters({"out_dir": "other/new"})


def test_a_file_may_have_a_comma_in_its_name(files):
    given = {"scale": "smoke", "overrides": {"text": "a,b.txt"}}
    assert check_parameters(given)["scale"].text == ("a,b.txt",)


def test_a_model_that_is_named_in_two_ways_counts_once(files):
    names = ["gpt2", "model", "openai-community/gpt2", files / "model"]
    assert check_parameters({"models": names}) == {"models": ["gpt2", "model"]}


def test_numpy_numbers_become_plain_ones():
    three = np.int64(3)
    given = {"seeds": np.arange(2), "seed": three, "overrides": {"layers": three}}
    assert (
        repr(check_parameters(given)) == "{'seeds': [0, 1], 'seed': 3, 'overrides': {'layers': 3}}"
    )
    assert repr(check_parameters({"seeds": [three]})["seeds"]) == "[3]"


def test_each_notebook_gets_the_parameters_that_it_takes(tmp_path):
    given = {"out_dir": str(tmp_path), "width": "128", "text_rate": "1e-3", "steps": "5"}
    plan = plan_run(
        given, ["pretraining/3.2", "notebooks/pretraining/4.2_natural_vs_synthetic.ipynb"]
    )
    common = {
        "scale": "laptop",
        "overrides": {"width": 128, "text_rate": 0.001},
        "recompute": True,
    }
    assert list(plan.parameters.values()) == [common | {"steps": 5}, common]


def test_equal_settings_are_equal_however_they_are_spelt():
    scale = get_scale("smoke", {"dropout": 0, "text": "brown"})
    assert repr(scale) == repr(get_scale("smoke"))
    assert scale.title == "smoke"


def test_a_sentence_with_more_words_than_there_are_ids_is_refused():
    assert check_parameters({"sentence": "a " * 500})["sentence"] == "a " * 500
    with pytest.raises(InputError, match="sentence may have up to 500 words, not 501"):
        check_parameters({"sentence": "a " * 501})


def test_a_number_that_yaml_left_as_text_is_read():
    assert get_scale("smoke", {"text_rate": "1e-3"}).text_rate == 0.001


def test_a_title_gives_only_the_last_part_of_a_path(files):
    splits = {"train": files / "other" / "notes.txt"}
    scale = get_scale("smoke", {"text": files / "other", "dependency_treebank": splits})
    assert scale.title == "smoke (dependency_treebank={'train': 'notes.txt'}, text=('other',))"
