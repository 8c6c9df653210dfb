"""A user's text is read whole, and what is held out of it is never trained on."""

import pytest

from support import listed
from treebias.api import FormatError, InputError, parse_tree
from treebias.data.corpora.unseen import without_sentences
from treebias.data.corpora.words import split_words


def write(folder, files):
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    return folder


def story(name, count=30):
    return [f"This is line {i} of the book {name}." for i in range(count)]


def test_a_folder_and_a_file_in_it_are_refused(tmp_path):
    write(tmp_path, {"a.txt": story("a"), "b.txt": story("b")})
    with pytest.raises(InputError, match=r"b\.txt: named twice"):
        listed(tmp_path, tmp_path / "b.txt")


def test_a_test_file_that_copies_the_training_file_is_refused(tmp_path):
    write(tmp_path, {"train.txt": story("a"), "test.txt": story("a")})
    with pytest.raises(InputError, match=r"test\.txt: .*copy of .*train\.txt"):
        listed(tmp_path)
    write(tmp_path, {"test.txt": story("a")[::-1]})
    with pytest.raises(InputError, match="nothing is left"):
        listed(tmp_path)


def test_held_out_paragraphs_leave_the_training_text_but_for_stock_phrases(tmp_path):
    copies = [f"“{line.upper()}”" for line in story("test")]
    files = {"train.txt": [*story("a"), *copies, "Yes."], "test.txt": [*story("test"), "Yes."]}
    splits = listed(write(tmp_path, files | {"dev.txt": story("dev")}))
    assert splits["train"] == [*story("a"), "Yes."]


def test_a_held_out_sentence_inside_a_paragraph_is_not_trained_on():
    leaves = "`` Mr. Oak ca n't pay $ 5 , '' said Elm -LRB- twice -RRB- in the U.S. ."
    sentence = parse_tree(f"(S {' '.join(f'(T {word})' for word in leaves.split())})").surface
    text = 'It rained. "Mr. Oak can\'t pay $5," said Elm (twice) in the U.S. Then it stopped.'
    lines = [tuple(split_words(line)) for line in (text, text.replace("Elm", "Ash"), "Go on")]
    short = ("Go", "on")
    assert list(without_sentences([sentence, short], [*lines, ("So", *short)])) == [
        lines[1],
        ("So", *short),
    ]


@pytest.mark.parametrize(
    ("name", "line", "said"),
    [
        ("a.jsonl", '{"text": "Owls hunt."}', "JSON"),
        ("a.txt", '{"text": "Owls hunt."}', "JSON"),
        ("a.xml", "<p>Owls hunt.</p>", r"a \.xml file's notation"),
        ("wiki_00", '<doc id="1">', "XML"),
        ("a.cha", "@UTF8", "CHAT.*flo"),
        ("a.csv", "Owls hunt.,1", r"a \.csv file's notation"),
    ],
)
def test_notation_is_not_read_as_prose(tmp_path, name, line, said):
    write(tmp_path, {name: [line] * 50})
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(FormatError, match=f"{name}:1: unknown_format: .*{said}"):
            listed(source)


@pytest.mark.parametrize(
    "first", ['["Hush," he said.]', "[1] Owls", "{sic} Owls", "<3 owls", "@ann"]
)
def test_prose_may_start_with_a_bracket(tmp_path, first):
    assert listed(write(tmp_path, {"a.txt": [first, *story("a")]}))["train"][0] == first


LONG = [f"On day {i} the old grey owl flew over the barn at dusk." for i in range(40)]


@pytest.mark.parametrize(
    ("copies", "test"),
    [
        (LONG, LONG * 2),
        ([f"{line} It was late." for line in LONG], LONG),
        (LONG, [" ".join(LONG)]),
        ([f"{1900 + i}年猫头鹰飞过了那座老谷仓" for i in range(20)],) * 2,
    ],
)
def test_held_out_text_is_found_however_it_is_divided(tmp_path, copies, test):
    files = {"train.txt": [*story("a"), *copies], "test.txt": test, "dev.txt": story("dev")}
    assert listed(write(tmp_path, files))["train"] == story("a")
