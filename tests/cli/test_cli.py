import json
import subprocess
import sys

import pytest

from support import CASES, TREEBIAS, conllu, run, treebias
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.releases import RELEASES


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_read_prints_spans_and_counts_empty_trees(command):
    done = command("read", CASES / "traces.mrg")
    first = {"words": ["The", "gate", "was", "painted", "."], "spans": [[0, 2], [2, 4]]}
    assert json_lines(done)[0] == first
    assert "hold no word: 1" in done.stderr


def test_read_prints_utf8_and_whole_lines_in_any_locale(command):
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    chinese = treebias("read", CASES / "chinese_markup.mrg", **ascii_only)
    assert json_lines(chinese)[1]["words"] == ["下雨", "了", "。"]
    odd = json_lines(command("read", CASES / "odd_words.conllu"))
    assert odd[1] == {"words": ['"', "NA", "means", "no\u2028data"], "heads": [3, 3, 0, 3]}


def test_a_closed_pipe_is_no_traceback():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*TREEBIAS, "read", "ptb-sample"], **pipes) as process:
        assert b"words" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["read", CASES / "bad_cycle.conllu"], f"{CASES / 'bad_cycle.conllu'}:7: head_cycle"),
        (["read", "missing.mrg"], "missing.mrg: no such file"),
        (["encode", CASES / "traces.mrg", "--encoding", "arc"], ":1: wrong_formalism"),
        (["encode", "ptb-sample", "--encoding", "dept"], "mean 'depth'"),
        (["encode", "ptb-sample", "--encoding", "nowhere:f"], "cannot load"),
        (["encode", "--encoding", "arc"], "TREEBANK"),
        (["encode", "--encoding", "nested"], "--lines"),
        (["data", "gutenburg"], "mean 'gutenberg'"),
        (["run", "--scale", "smok"], "mean 'smoke'"),
        (["run", "--device", "gpu"], "'gpu'"),
        (["run", "--sbatch", "nodes=2"], "--nodes"),
        (["run", "--sbatch", "=gpu"], "NAME=VALUE"),
        (["run", "-p", "text", "babylm-10M"], "mean 'babylm-10m'"),
        (["parse", "missing.txt", "--out", "trees"], "missing.txt: no such file"),
        (["run", "-p", "seeds"], "needs a value"),
        (["run", "-p", "text_rate", "-1"], "above 0"),
        (["run", "--scale", "smoke", "-p", "scale", "laptop"], "given twice"),
    ],
)
def test_bad_input_gives_status_2_and_one_message(command, tmp_path, arguments, message):
    done = command(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []


def test_encode_prints_a_line_for_each_sentence_and_the_seed_fixes_it(command):
    encode = ["encode", CASES / "no_final_blank.conllu", "--encoding", "arc", "--seed"]
    first, again, other = (command(*encode, seed).stdout for seed in (1, 1, 2))
    one_word, (a, b, c, d) = (line.split() for line in first.splitlines())
    assert (one_word, a, c) == ([], b, d)
    assert first == again != other


def test_a_generator_needs_no_treebank(command):
    lines = command("encode", "--encoding", "nested", "--lines", 3, "--length", 9).stdout
    assert [len(line.split()) for line in lines.splitlines()] == [9, 9, 9]


def test_more_levels_than_ids_is_an_error_with_its_line(command, tmp_path):
    (tmp_path / "a").write_bytes((conllu(0) + conllu(*range(501))).encode())
    done = command("encode", "a", "--encoding", "depth")
    assert (done.returncode, done.stderr[:4]) == (2, "a:3:")


def test_encode_takes_a_users_encoding(command, tmp_path):
    (tmp_path / "flat_encoding.py").write_bytes(
        b"from treebias.api import Encoding\n"
        b"flat = Encoding('flat', 'constituency', lambda tree: [0] * len(tree.words))\n"
    )
    done = command("encode", CASES / "bom_crlf.mrg", "--encoding", "flat_encoding:flat")
    assert [len(set(line.split())) for line in done.stdout.splitlines()] == [1, 1]


def test_data_lists_every_corpus_and_whether_it_is_here(command, tmp_path):
    rows = command("data").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == [*CATALOGUE, *RELEASES, "wikipedia", "stanza"]
    assert all(
        " MB " in row and (" yes " in row or " task " in row) for row in rows[: len(CATALOGUE)]
    )
    empty = dict.fromkeys(("TREEBIAS_CACHE", "STANZA_RESOURCES_DIR"), str(tmp_path))
    assert " yes " not in command("data", **empty).stdout


def test_reading_and_encoding_import_neither_torch_nor_stanza():
    script = (
        "import sys, treebias.api, treebias.cli\n"
        f"treebias.cli.app(['encode', {str(CASES / 'traces.mrg')!r}, '--encoding', 'constituency'],"
        " standalone_mode=False)\n"
        "print({'torch', 'stanza', 'transformers'} & set(sys.modules))"
    )
    assert run([sys.executable, "-c", script]).stdout.splitlines()[3:] == ["set()"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["audit", "ptb-sample", "--parser", "mart", "--split", "test", "--split", "all"],
        ["audit", "ptb-sample", "--parser=mart", "--seeds", "1", "--seeds=2"],
        ["evaluate", "a", "--data", "b", "--data", "c"],
        ["encode", "--encoding", "nested", "--encoding", "random", "--lines", "1"],
        ["parse", "a", "--out", "b", "--filter", "--no-filter"],
        ["run", "--scale", "smoke", "--scale", "laptop"],
        ["run", "--sbatch", "mem-bind=a", "--sbatch", "mem_bind=b"],
        ["run", "-p", "layers", "3", "-p", "overrides", '{"layers": 4}'],
    ],
)
def test_what_takes_one_value_is_not_given_two(command, arguments):
    done = command(*arguments)
    assert done.returncode == 2
    assert "given twice" in done.stderr
