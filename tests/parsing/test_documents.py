"""Raw text is read as paragraphs."""

import gzip
import textwrap

import pyarrow
import pytest
from pyarrow.parquet import write_table

from treebias.core.errors import FormatError
from treebias.data.parsing.documents import MAX_CHARACTERS, find_sources, paragraphs

SENTENCES = [
    "The owl that lives in our barn hunts mice at night, and sleeps all through the day.",
    "Nobody in the village has seen it fly before the sun goes down.",
    '"Does it ever miss?" asked Maria, who had come from Lisbon for the summer.',
]


def saved(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def read(*sources):
    return list(paragraphs(find_sources(sources)))


def test_a_folder_is_read_whatever_its_files_look_like(tmp_path, capsys):
    saved(tmp_path / "a.txt", ["One  thing.", "", "\tTwo\u2028things. "])
    (tmp_path / "b.TXT").write_bytes("\ufeffThrée.\r\n\r\nFour.".encode())
    (tmp_path / "c.txt.gz").write_bytes(gzip.compress(b"Five.\n"))
    write_table(pyarrow.table({"text": ["Six.\n\nSeven.", None]}), tmp_path / "d.PARQUET")
    saved(tmp_path / "e" / "no extension", ["Eight."])
    (tmp_path / "empty.txt").touch()
    (tmp_path / "Thumbs.db").write_bytes(b"\xd0\xcf\0\0")
    for stray in ("README.md", ".DS_Store", "trees/00000.mrg"):
        saved(tmp_path / stray, ["Not this."])
    expected = ["One thing.", "Two things.", "Thrée.", "Four.", "Five.", "Six.", "Seven.", "Eight."]
    assert read(tmp_path) == expected
    assert "README.md, Thumbs.db, trees/00000.mrg" in capsys.readouterr().err
    (tmp_path / "wide").write_text("Nine.", encoding="utf-16")
    with pytest.raises(FormatError, match="wide:1: encoding: the file is UTF-16"):
        read(tmp_path)


@pytest.mark.parametrize("width", [40, 72, 120])
def test_wrapped_lines_are_joined(tmp_path, width):
    text = ["Chapter One", *(" ".join(SENTENCES[i:] + SENTENCES[:i]) for i in range(3))]
    blocks = [textwrap.fill(paragraph, width) + "\n" for paragraph in text]
    assert read(saved(tmp_path / "wrapped", blocks)) == text


@pytest.mark.parametrize(
    "lines",
    [
        SENTENCES,
        ["Chapter One", *SENTENCES],
        [sentence.lower().rstrip(".") for sentence in SENTENCES],
        [" ".join(SENTENCES), "", "A list whose first item has no full stop", "The last item."],
        ["a subtitle that breaks off before", "the one that completes it comes."] * 500,
    ],
    ids=["sentences", "a heading", "a transcript", "a list in prose", "subtitles"],
)
def test_lines_that_are_not_wrapped_stay_apart(tmp_path, lines):
    assert read(saved(tmp_path / "lines", lines)) == list(filter(None, lines))


def test_a_huge_line_is_divided_between_sentences(tmp_path):
    line = " ".join(["Owls hunt 3.5 mice."] * 2000)
    parts = read(saved(tmp_path / "long", [line, "x" * 25_000]))
    assert max(map(len, parts)) <= MAX_CHARACTERS
    assert (" ".join(parts[:-3]), "".join(parts[-3:])) == (line, "x" * 25_000)
    assert all(part.endswith("mice.") for part in parts[:-3])
