"""Every reader is tried on files and folders as people save them."""

import bz2
import gzip
import io
import json
import re
import tarfile
from itertools import permutations
from unicodedata import normalize

import pytest

from support import conllu, listed, read_text, zipped
from treebias.api import FormatError, read_treebank
from treebias.branching.audit.predictions import export, read_predicted
from treebias.branching.audit.sample import Sample
from treebias.data.corpora.treebanks import split_treebank
from treebias.data.corpora.words import split_words
from treebias.data.parsing.documents import find_sources, paragraphs
from treebias.evaluation.layout import task_files
from treebias.evaluation.spreadsheets import read_csv
from treebias.evaluation.tasks import read_task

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
        (TREES.encode("utf-32"), ":1: encoding: the file is UTF-16 or UTF-32"),
        (zipped({"word/document.xml": TREES}), ":1: encoding: .* plain text"),
        (bz2.compress(TREES.encode()), ":1: encoding: .* archive"),
        (tar(), ":1: encoding: .* archive"),
        (r"{\rtf1\ansi One.\par}", ":1: not_text: .* plain text"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", ":1: not_text: .* LFS"),
    ],
    ids=["cp1252", "UTF-16", "UTF-32", "docx", "bz2", "tar", "RTF", "LFS"],
)
@pytest.mark.parametrize("read", [read_treebank, listed, raw])
def test_what_is_not_utf8_text_is_named(tmp_path, read, content, message):
    with pytest.raises(FormatError, match=f"a.txt{message}"):
        list(read(save(tmp_path, {"a.txt": content}) / "a.txt"))


@pytest.mark.parametrize("lines", [7, 20_000])
@pytest.mark.parametrize(
    "start", ["(N a)\n", '<c>\n<feature name="pos" domain="T"/>'], ids=["brackets", "XML"]
)
def test_a_cut_off_gzip_is_refused(tmp_path, start, lines):
    whole = gzip.compress((start + "# comment\n" * (lines - 1)).encode(), compresslevel=0)
    with pytest.raises(FormatError, match="damaged_gzip: cut off"):
        read_text(tmp_path, whole[:-12])


@pytest.mark.parametrize("read", [listed, raw])
def test_damage_is_not_taken_for_a_fault_in_the_text(tmp_path, read):
    text = "first\n" + "some words\n" * 20_000
    packed = {"gzip": gzip.compress(text.encode(), compresslevel=0), "zip": zipped({"a.txt": text})}
    for kind, whole in packed.items():
        save(tmp_path, {f"a.{kind}": whole.replace(b"first", b"f\xffrst")})
        with pytest.raises(FormatError, match=f"damaged_{kind}"):
            read(tmp_path / f"a.{kind}")


def test_a_header_of_unknown_kind_is_quoted(tmp_path):
    with pytest.raises(FormatError, match=":2: unknown_format: '// v2'"):
        read_text(tmp_path, f"\n// v2\n{TREES}")


def test_an_accent_may_be_composed_or_not(tmp_path):
    for gold_form, other_form in permutations(["NFC", "NFD"]):
        save(tmp_path, {"gold": normalize(gold_form, "(S (N Zoë) (P (V a) (N b)))")})
        gold = Sample(tmp_path / "gold", None, True, None, needs_words=True)
        path = save(tmp_path, {"trees": normalize(other_form, "(Zoë (a c))")}) / "trees"
        with pytest.raises(FormatError, match=r"words_differ: .*'c'.*'b'"):
            read_predicted(path, gold, reverse=False)
        exported = export(gold, tmp_path / gold_form)[1]
        assert exported.read_text("utf-8") == normalize(gold_form, "b a Zoë\n")
        assert split_words(normalize(gold_form, "Zoë's")) == [normalize(gold_form, "Zoë"), "'s"]


@pytest.mark.parametrize("above", ["", "sep=,\n", '# by "me, prev_word, 2025\n', "Times,,\n\n"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_is_read_from_its_header_on(tmp_path, above, separator):
    table = '#,"Prev_Word",x\n1,a,b\n'.replace(",", separator)
    [line] = read_csv(save(tmp_path, {"a": above + table}) / "a", "prev_word")
    assert line.fields == {"#": "1", "prev_word": "a", "x": "b"}
    assert line.number == above.count("\n") + 2
    with pytest.raises(FormatError, match=r":1: missing_field: .*'item'"):
        read_csv(tmp_path / "a", "item")


@pytest.mark.parametrize(
    ("task", "stray"),
    [
        ("blimp", "rte.valid.JSONL.gz"),
        ("blimp", "rte.valid copy.JSONL"),
        ("blimp", "old.jsonl/a"),
        ("rte", "rte.valid.old.jsonl"),
    ],
)
def test_comments_and_stray_files_add_nothing_to_a_task(tmp_path, task, stray):
    name = "blimp" if task == "blimp" else "glue_filtered"
    row = dict.fromkeys(["sentence_good", "sentence_bad", "sentence1", "sentence2", "label"], "0")
    line = json.dumps(row) + "\n"
    save(tmp_path / name, {"rte.valid.JSONL": f"# version 2\n{line}", stray: line * 2})
    assert read_task(task, task_files(tmp_path, name), None).total == 1


@pytest.mark.parametrize(
    "name", ["a.txt~", "#a.txt#", "a.txt.bak", "a.txt.gz", "a copy.txt", "a - Copy (2).txt"]
)
def test_a_second_copy_is_skipped_and_named(tmp_path, capsys, name):
    for read, text in ((read_treebank, TREES), (raw, TEXT)):
        folder = save(tmp_path / read.__name__, {"a.txt": text})
        clean = list(read(folder))
        assert list(read(save(folder, {name: text}))) == clean
        assert re.search(f"skipped, .*: {re.escape(name)}$", capsys.readouterr().err)


@pytest.mark.parametrize("count", [19, 25])
@pytest.mark.parametrize("nothing", ["", "\ufeff\r\n \r\n"])
def test_an_empty_file_does_not_change_the_split(tmp_path, capsys, count, nothing):
    for read, suffix, line in ((split_treebank, "mrg", "(S (N w{}))\n"), (listed, "txt", "w{}\n")):
        files = {f"{n:02}.{suffix}": line.format(n) * 5 for n in range(count)}
        clean = read(folder := save(tmp_path / suffix, files))
        assert read(save(folder, {f"zz.{suffix}": nothing})) == clean
        assert f"skipped, as empty: zz.{suffix}" in capsys.readouterr().err


def test_a_zipped_file_is_skipped_only_for_its_own_unpacked_copy(tmp_path, capsys):
    files = {"2019.zip": zipped({"text/a.txt": "old"}), "2020/text/a.txt": "new"}
    files |= {"news.zip": zipped({"b.txt": "news", "c.txt": "same"}), "b.txt": "mine"}
    lines = raw(save(tmp_path, files | {"c.txt": "same"}))
    assert sorted(lines) == ["mine", "new", "news", "old", "same"]
    said = capsys.readouterr().err
    assert "skipped, as unpacked too: news.zip/c.txt" in said
    assert "b.txt: differs from" in said


@pytest.mark.parametrize(
    ("content", "cause"), [("%PDF-1.4\n", "not_text"), (b"\x89PNG\0", "encoding")]
)
def test_a_file_that_its_name_does_not_rule_out_must_be_text(tmp_path, content, cause):
    with pytest.raises(FormatError, match=f"scan:1: {cause}"):
        listed(save(tmp_path, {"a.txt": TEXT, "scan": content}))


def test_a_file_named_like_a_copy_or_a_note_may_be_text(tmp_path):
    names = ["a copy.txt", "b.txt.gz", "licence to kill.txt", "notice.txt"]
    assert raw(save(tmp_path, {name: name for name in names})) == names


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_only_the_text_of_a_folder_is_read(tmp_path, packed):
    strays = ["README.en.md", "COPYING", "desktop.ini", "meta.json", "index.HTML", "trees.mrg"]
    strays += ["LICENSE-CC-BY-4.0.txt", "readme_en.txt"]
    files = dict.fromkeys(strays, "Not this.") | {
        "cover.png": b"\x89PNG\0",
        "scan.PDF": "%PDF-1.4\n",
    }
    files["books/a.TXT.gz"] = gzip.compress(TEXT.encode())
    clean = save(tmp_path, {"clean": TEXT}) / "clean"
    if packed:
        files = {
            "all.zip": zipped({name.replace("/", "\\"): content for name, content in files.items()})
        }
    folder = save(tmp_path / "folder", files)
    assert (listed(folder), raw(folder)) == (listed(clean), raw(clean))
