"""Text and treebanks are split as named, by their files' names, or at their last tenth."""

import json

import pytest

from support import listed, zipped
from treebias.branching.grid import ModelGrid
from treebias.core.errors import InputError
from treebias.data.corpora.treebanks import evaluation_trees, one_split, split_treebank
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.run.plan import plan_run

BOOKS = [f"book{number:02}" for number in range(25)]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Write files of 20 lines below `corpus`. Each line gives its file's name and its number."""

    def write(names, line="{}"):
        for name in names:
            (path := tmp_path / "corpus" / f"{name}.txt").parent.mkdir(parents=True, exist_ok=True)
            word = f"{path.parent.name}{path.stem}".replace(" ", "").removeprefix("corpus")
            lines = (line.format(f"{word}{number}") for number in range(20))
            path.write_text("\n".join(lines), encoding="utf-8")
        return "corpus"

    return write


@pytest.fixture(params=["text", "trees"])
def corpus(request, write):
    """Give a function that writes one kind of corpus, and one that lists its splits."""

    def tree_words(source):
        return {s: [tree.words[0] for tree in trees] for s, trees in split_treebank(source).items()}

    if request.param == "text":
        return write, listed
    return lambda names: write(names, "(S (N {}))"), tree_words


def sizes(splits):
    return [len(items) for items in splits.values()]


@pytest.mark.parametrize(
    "names",
    [
        ["wiki.train.raw", "wiki.valid.raw", "wiki.test.raw"],
        ["en_ewt-ud-train", "en_ewt-ud-dev", "en_ewt-ud-test", "not-to-release/sources/a"],
        ["train/a", "val/a", "test/a", "raw/a"],
        ["the_pile_train", "the_pile_val", "the_pile_test"],
        ["TrainingData", "DevSet", "testset"],
        ["training", "eval", "TESTING"],
    ],
)
def test_the_usual_names_give_the_splits(corpus, names):
    write, split = corpus
    folder = write(names)
    files = [f"corpus/{name}.txt" for name in names]
    assert split(folder) == split(dict(zip(["train", "dev", "test"], files, strict=False)))
    assert sizes(split(folder)) == [20, 20, 20]


@pytest.mark.parametrize(("name", "missing"), [("test", "validation"), ("dev", "test")])
def test_a_split_without_files_comes_from_the_end_of_training(corpus, name, missing):
    write, split = corpus
    splits = split(write(["train", name]))
    assert splits == split({"train": "corpus/train.txt", name: f"corpus/{name}.txt"})
    assert (len(splits["train"]), splits[missing]) == (19, ["train19"])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["valid", "test"], "test.txt is named as test data.* training"),
        (["all", "en_test_clean"], "en_test_clean.txt is named as test data"),
        (["a", "heldout/a"], "a.txt is named as test data"),
        ([*BOOKS, "a_test_of_courage"], "a_test_of_courage.txt is named as test data"),
        (["train", "test", "emma"], "emma.txt is named for no split"),
        (["train", "dev", "more/emma"], "emma.txt is named for no split"),
        (["a/night_train", "b/acid_test", "c/emma"], "emma.txt is named for no split"),
        (["train/a", "train/test"], "named for both test and train"),
    ],
)
def test_any_other_mix_of_names_is_refused(corpus, names, cause):
    write, split = corpus
    with pytest.raises(InputError, match=f'{cause}.*"train": '):
        split(write(names))


@pytest.mark.parametrize(("books", "expected"), [(2, [54, 3, 3]), (25, [480, 20, 20])])
def test_books_hold_out_their_last_tenth_by_default_and_when_named(corpus, books, expected):
    write, split = corpus
    splits = split(write([*BOOKS[:books], "the night train"]))
    assert (sizes(splits), splits["test"][-1]) == (expected, "thenighttrain19")
    assert split({"train": "corpus"}) == splits


@pytest.mark.parametrize(
    "sources",
    [
        ["corpus/test.txt"],
        ["corpus/only"],
        ["test.zip"],
        ["brown", "corpus/test.txt"],
        ["corpus/a.txt", "corpus/test.txt"],
        ["corpus/a.txt", "corpus/train", "corpus/dev.txt"],
    ],
)
def test_text_that_is_named_as_test_data_is_never_trained_on(write, tmp_path, sources):
    write(["a", "dev", "test", "only/a.test", "train/b.test"])
    (tmp_path / "test.zip").write_bytes(zipped({"a.txt": "a\nb\nc"}))
    with pytest.raises(InputError, match=r"named (as test data|for both)"):
        listed(*sources)


def test_a_treebank_that_is_released_as_one_test_file_can_be_split(write):
    write(["de_pud-ud-test"], "(S (N {}))")
    assert sizes(split_treebank("corpus")) == [18, 1, 1]


def test_scoring_needs_no_clear_splits(write):
    write(["a", "acid_test"], "(S (N {}))")
    assert len(evaluation_trees("corpus")[0]) == 40
    assert len(list(one_split({"train": "corpus/a.txt"}, "train"))) == 20


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_named_splits_of_text_reach_the_jobs_from_the_command_line(write, tmp_path, form):
    write(["train", "dev", "test"], "Owls hunt {}")
    splits = {name: str(tmp_path / "corpus" / f"{name}.txt") for name in ("train", "dev", "test")}
    typed = form.format(json.dumps(splits))
    plan = plan_run({"scale": "smoke", "text": typed, "lm_text": typed}, ["4.1", "3.3c"])
    overrides = {}
    for parameters in plan.parameters.values():
        overrides |= json.loads(json.dumps(parameters["overrides"]))
    scale = get_scale("smoke", overrides)
    by_names = Grid(get_scale("smoke", {"text": "corpus"}))
    assert Grid(scale).text_job.key == by_names.text_job.key
    assert ModelGrid(scale, "ptb-sample").text.digest == by_names.text.digest
    assert "train.txt" in scale.title
    assert str(tmp_path) not in scale.title


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"test": "corpus/a.txt"}', "text: .* no files for: train"),
        ('{"train": "corpus", "test": "corpus/a.txt"}', "named for both train and test"),
        ('{"train": "gone.txt"}', "gone.txt: no such file"),
        ("{train: corpus/a.txt, test: b}", "text must be a name, a path, or splits"),
    ],
)
def test_mistakes_in_named_splits_of_text_are_found_before_any_work(write, text, message):
    write(["a"])
    with pytest.raises(InputError, match=message):
        plan_run({"scale": "smoke", "text": text}, ["4.1"])
