"""Every reader, on files and folders as people save them."""

import bz2
import gzip
import io
import re
import tarfile

import pytest

from support import conllu, listed, read_text, zipped
from treebias.api import FormatError, read_treebank
from treebias.parsing.documents import find_sources, paragraphs
from treebias.trees.lines import read_lines

TREES = "(S\n (NN é)\n (VB b))\n\n(S (NN c))\n"
TEXT = "One é.\nTwo.\n\nThree.\nFour.\n"
SAVED = {
    "CRLF and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "CR, then a last LF": lambda text: text.replace("\n", "\r").encode() + b"\n",
    "LF, then CR": lambda text: text.replace("\n", "\r").replace("\r", "\n", 1).encode(),
    "CRLF twice over": lambda text: text.replace("\n", "\r\r\n").encode(),
    "blank lines around": lambda text: f"\n \n{text}\n\t\n".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def raw(path):
    return list(paragraphs(find_sources([path])))


def tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return buffer.getvalue()


@pytest.mark.parametrize("how", SAVED)
def test_line_ends_change_nothing(tmp_path, how):
    for text in (TREES, conllu(2, 0) + conllu(0), "S(a:N:貓)\nS(a:N:狗)\n", "a\tN\t0\n\nb\tN\t0\n"):
        assert read_text(tmp_path, SAVED[how](text)) == read_text(tmp_path, text)
    save(tmp_path, {"clean": TEXT, "saved": SAVED[how](TEXT)})
    assert listed(tmp_path / "saved") == listed(tmp_path / "clean")
    assert raw(tmp_path / "saved") == raw(tmp_path / "clean")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TREES.encode("cp1252"), ":2: encoding: byte 0xe9"),
        (TREES.encode("utf-16"), ":1: encoding: the file is UTF-16"),
        (TREES.encode("utf-32"), ":1: encoding: the file is UTF-32"),
        (zipped({"word/document.xml": TREES}), ":1: not_text: .* office document"),
        (bz2.compress(TREES.encode()), ":1: not_text: .* archive"),
        (tar(), ":1: not_text: .* archive"),
        (r"{\rtf1\ansi One.\par}", ":1: not_text: .* plain text"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", ":1: not_text: .* LFS"),
    ],
    ids=["cp1252", "UTF-16", "UTF-32", "docx", "bz2", "tar", "RTF", "LFS"],
)
@pytest.mark.parametrize("read", [read_treebank, listed, raw])
def test_what_is_not_utf8_text_is_named(tmp_path, read, content, message):
    with pytest.raises(FormatError, match=f"a.txt{message}"):
        list(read(save(tmp_path, {"a.txt": content}) / "a.txt"))


def test_a_cut_off_gzip_names_the_first_line_that_was_lost(tmp_path):
    save(tmp_path, {"a": gzip.compress(b"some words\n" * 20_000)[:-12]})
    lines = []
    with pytest.raises(FormatError, match="damaged_gzip") as raised:
        lines.extend(read_lines(tmp_path / "a"))
    assert raised.value.line == len(lines) + 1 > 1


@pytest.mark.parametrize(
    "name", ["a.txt~", "#a.txt#", "a.txt.bak", "a.txt.gz", "a copy.txt", "a - Copy (2).txt"]
)
def test_a_second_copy_is_skipped_and_named(tmp_path, capsys, name):
    for read, text in ((read_treebank, TREES), (raw, TEXT)):
        folder = save(tmp_path / read.__name__, {"a.txt": text})
        clean = list(read(folder))
        assert list(read(save(folder, {name: text}))) == clean
        assert re.search(f"skipped, .*: {re.escape(name)}$", capsys.readouterr().err)


def test_a_file_named_like_a_copy_or_a_note_may_be_text(tmp_path):
    names = ["a copy.txt", "b.txt.gz", "licence to kill.txt", "notice.txt"]
    assert raw(save(tmp_path, {name: name for name in names})) == names


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_only_the_text_of_a_folder_is_read(tmp_path, packed):
    strays = ["README.en.md", "COPYING", "desktop.ini", "meta.json", "index.HTML", "trees.mrg"]
    files = dict.fromkeys(strays, "Not this.") | {"cover.png": b"\x89PNG\0", "scan": "%PDF-1.4\n"}
    files["books/a.TXT.gz"] = gzip.compress(TEXT.encode())
    clean = save(tmp_path, {"clean": TEXT}) / "clean"
    if packed:
        files = {"all.zip": zipped({name.replace("/", "\\"): own for name, own in files.items()})}
    folder = save(tmp_path / "folder", files)
    assert (listed(folder), raw(folder)) == (listed(clean), raw(clean))
