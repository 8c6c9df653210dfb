import json
import sys

import numpy as np
import pytest

import plain_parsers
from support import ROOT, conllu, run
from treebias import branching
from treebias.api import FormatError, InputError, audit, read_treebank
from treebias.branching import chance
from treebias.branching.audit import export_sentences

TREES = """\
(S (NP (D The) (N owl)) (VP (V ate) (NP (D a) (N mouse))) (. .))
(S (N Hush) (. !))
(S (NP (N Mice)) (VP (V fear) (NP (-LRB- -LRB-) (A old) (-RRB- -RRB-) (N owls))) (. .))
"""
RIGHT = {
    "tagged": lambda w: f"(X (T {w[0]}) {RIGHT['tagged'](w[1:])})" if w[1:] else f"(T {w[0]})",
    "labelled": lambda w: f"(X {w[0]} {RIGHT['labelled'](w[1:])})" if w[1:] else w[0],
    "bare": lambda w: f"( {w[0]} {RIGHT['bare'](w[1:])} )" if w[1:] else w[0],
    "wrapped": lambda w: f"(ROOT\n  {RIGHT['tagged'](w)})\n",
}


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "gold.mrg").write_text(TREES)
    return tmp_path / "gold.mrg"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Save a few hundred real trees, one on a line, in a file that is quick to read again."""
    path = tmp_path_factory.mktemp("small") / "gold.mrg"
    text = "".join(file.read_text() for file in read_treebank("ptb-sample").files[:20])
    path.write_text(" ".join(text.split()).replace("( (", "\n( ("))
    return path


@pytest.fixture(scope="module")
def right(small):
    return numbers(audit(small, parser="right", seeds=1))


def numbers(result):
    return result.original, result.reversed, result.interval


def predictions(treebank, folder, style="tagged", keep_punctuation=False):
    choice = {"split": None, "keep_punctuation": keep_punctuation, "punctuation": None}
    files = export_sentences(treebank, folder / "sentences", **choice)
    for file in files:
        trees = [RIGHT[style](line.split(" ")) for line in file.read_text("utf-8").splitlines()]
        file.with_suffix(".trees").write_text("\n".join(trees), "utf-8")
    return [file.with_suffix(".trees") for file in files]


def test_the_command_prints_json_and_a_plot_without_torch(tmp_path):
    script = (
        "import atexit, sys, treebias.cli;"
        "atexit.register(lambda: print('torch' in sys.modules)); treebias.cli.main()"
    )
    options = ["--parser", "right", "--json", "--protocol", "standard", "--plot", "a/b.svg"]
    done = run([sys.executable, "-c", script, "audit", "ptb-sample", *options], cwd=tmp_path)
    line, has_torch = done.stdout.splitlines()
    result = json.loads(line)
    assert (round(result["original"], 2), round(result["reversed"], 2)) == (35.75, 6.36)
    assert result["interval"][0] < result["gap"] < result["interval"][1]
    assert (result["sentences"], result["factors"], has_torch) == (3901, ["parser"], "False")
    assert result["protocol"].startswith("standard protocol, corpus-level F1, without punctuation")
    assert "<svg" in (tmp_path / "a" / "b.svg").read_text("utf-8")


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Write a module, and give its path. The test's imports are forgotten afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    yield write
    sys.modules.pop("mine", None)


def test_the_command_takes_a_parser_from_the_working_folder(tiny, write_module, command):
    source = "def parse(s):\n    print('chatter')\n    return [(i, len(s)) for i in range(len(s))]"
    write_module("mine.py", source)
    done = command("audit", tiny, "--parser", "mine:parse", "--json")
    assert json.loads(done.stdout)["gap"] == audit(tiny, parser="right").gap > 0
    assert "chatter" in done.stderr


def test_two_files_of_one_name_are_two_modules(tiny, write_module):
    text = "from treebias.branching import {0}_branching\nf = lambda w: {0}_branching(len(w))"
    a, b = (write_module(f"{side}/mine.py", text.format(side)) for side in ("right", "left"))
    assert audit(tiny, extractor=(f"{a}:f", f"{b}:f")).gap == 0
    twice = audit(tiny, extractor=(f"{b}:f", f"{b}:f"))
    assert twice.gap < 0 < audit(tiny, extractor=f"{a}:f").gap
    assert "One extractor served for both" in twice.explanation


@pytest.mark.parametrize("text", ["raise SystemExit(0)", "1 / 0", "g = 1", "def f("])
def test_a_file_that_cannot_be_loaded_is_named(tiny, write_module, text):
    with pytest.raises(InputError, match=r"cannot load the parser .*mine\.py:f: \w+(Error|Exit)"):
        audit(tiny, parser=f"{write_module('mine.py', text)}:f")


@pytest.mark.parametrize(
    ("role", "others", "where"),
    [
        ("parser", {"takes": "scores"}, "given scores for 7 words"),
        ("feature", {"weights": "hidden"}, "given hidden activations for 7 words"),
        ("model", {}, r"on sentence 1 \(.*gold.mrg:1\)"),
        ("extractor", {}, r"on sentence 1 \(.*gold.mrg:1\)"),
    ],
)
def test_a_function_that_prints_and_exits_is_bad_input(tiny, role, others, where, capsys):
    def leaves(given):
        print("goodbye")
        sys.exit(0)

    with pytest.raises(InputError, match=f"the {role} leaves, {where}: SystemExit: 0"):
        audit(tiny, **{role: leaves}, **others)
    assert capsys.readouterr() == ("", "goodbye\n")


def test_the_command_refuses_other_words_with_status_2(tiny, command):
    done = command("audit", tiny, "--export", "out")
    sentences = [(tiny.parent / name).read_text() for name in done.stdout.split()]
    assert sentences == [
        "The owl ate a mouse\nMice fear old owls\n",
        "mouse a ate owl The\nowls old fear Mice\n",
    ]
    first, second = predictions(tiny, tiny.parent)
    second.write_text(second.read_text().replace("old", "new"))
    done = command("audit", tiny, "--predicted", first, second)
    assert done.returncode == 2
    assert done.stderr.startswith(f"{second}:2: words_differ: ")
    assert all(named in done.stderr for named in (f"{tiny}:3", "word 2", "'new'", "'old'"))


@pytest.mark.parametrize("name", plain_parsers.BY_NAME)
def test_a_researchers_parser_gets_the_verdict_of_ours(name, monkeypatch):
    monkeypatch.setattr(chance, "TRIES", 20)  # the plain parsers are slow
    is_biased = name in ("coo", "mart")  # which takes real trees to show
    few = {"test": read_treebank("ptb-sample").files[: 8 if is_biased else 3]}
    result = audit(few, parser=plain_parsers.BY_NAME[name], seeds=1, mirrored=True)
    if is_biased:
        assert result.factors == ("parser",)
        assert result.gap > 0
    else:
        assert (result.factors, result.gap) == ((), 0)
    assert ("fails the mirror check" in result.explanation) == is_biased
    assert ("breaks ties always to one side" in result.explanation) == (not is_biased)


def test_our_public_functions_count_as_our_parsers(tiny):
    assert numbers(audit(tiny, parser=branching.mart)) == numbers(audit(tiny, parser="MART"))


def test_a_parser_that_draws_is_not_convicted_by_the_mirror_check(tiny):
    result = audit(tiny, parser=lambda s: branching.random_splits(len(s) + 1), takes="distances")
    assert "draws random numbers" in result.explanation


def running_mean(words):
    vectors = np.random.default_rng(sum(map(len, words))).normal(size=(len(words), 4))
    return vectors.cumsum(axis=0) / np.arange(1, len(words) + 1)[:, None]


def spelling(words):
    return [[len(word), ord(word[0])] for word in words]


def sloped(states):
    return np.linalg.norm(np.diff(states, axis=0), axis=1) / np.arange(1, len(states))


def uniform(words):
    return np.tri(len(words)) / np.arange(1, len(words) + 1)[:, None]


@pytest.mark.parametrize(
    ("parts", "factors"),
    [
        ({"feature": "l2", "weights": "hidden"}, ()),
        ({"feature": sloped, "weights": "hidden"}, ("feature",)),
        ({"feature": "hellinger", "weights": "prefix-attention"}, ("feature",)),
        ({"feature": lambda a: 1 - a, "weights": "full-attention", "parser": "mart"}, ("parser",)),
        ({"feature": lambda h: h[:, 0], "weights": "hidden", "parser": "coo"}, ("parser",)),
        ({"feature": sloped, "weights": "hidden", "parser": "left"}, ("parser", "feature")),
        ({"feature": lambda h: h @ np.ones(5), "weights": "hidden", "width": 5}, ()),
        ({"model": spelling, "feature": lambda h: h @ np.ones(2), "weights": "hidden"}, ()),
        ({"model": lambda w: np.ones(len(w) - 1), "parser": plain_parsers.dist}, ("parser",)),
        ({"model": spelling, "feature": "l1", "weights": "hidden"}, ()),
        ({"model": running_mean, "feature": "l2", "weights": "hidden"}, ("language model",)),
        ({"model": uniform, "feature": "hellinger", "weights": "prefix-attention"}, ("feature",)),
        ({"model": lambda w: sloped(running_mean(w))}, ("language model or its feature",)),
    ],
)
def test_the_gap_is_put_down_to_the_right_factor(parts, factors, small):
    result = audit(small, **parts, seeds=2, mirrored=True)
    assert result.factors == factors
    assert (result.gap != 0) == bool(factors)


def test_the_plot_has_each_factor_above_the_whole(small):
    result = audit(small, model=spelling, feature="l1", weights="hidden", parser="right", seeds=1)
    scores, gaps = result.plot().axes
    names = [label.get_text() for label in scores.get_yticklabels()]
    alone = [f"{factor} alone" for factor in ("parser", "feature", "language model")]
    assert names == [*alone, "spelling + l1 + RIGHT-B"]
    assert tuple(gaps.collections[0].get_segments()[-1][:, 0]) == result.interval
    assert gaps.lines[0].get_xdata()[-1] == result.gap


def nested(words):
    return [words[0], nested(words[1:])] if words[1:] else words[0]


@pytest.mark.parametrize(
    "extractor",
    [
        lambda words: branching.right_branching(len(words)),
        lambda words: np.array([[i, len(words)] for i in range(1, len(words))]),
        lambda words: [("X", i, len(words)) for i in range(len(words) - 1)],
        lambda words: nested(list(range(len(words)))),
        nested,
        RIGHT["tagged"],
        RIGHT["bare"],
    ],
)
def test_an_extractor_may_give_any_usual_form_of_tree(extractor, small, right):
    result = audit(small, extractor=extractor)
    assert numbers(result) == right
    assert result.factors is None
    assert "needs a twin" in result.explanation


def test_each_of_two_extractors_reads_one_language(tiny):
    seen = []

    def left(words):
        seen.append(words)
        return branching.left_branching(len(words))

    result = audit(tiny, extractor=(nested, left))
    assert (result.gap, seen[1]) == (0, ["owls", "old", "fear", "Mice"])
    assert "not trained" not in result.explanation
    recall = result.recall().set_index("label")
    assert recall.loc["VP"].tolist() == [2, 100, 100]


@pytest.mark.parametrize("style", RIGHT)
def test_predicted_files_in_any_style_score_as_the_parser_does(style, small, right, tmp_path):
    result = audit(small, predicted=predictions(small, tmp_path, style))
    assert numbers(result) == right


@pytest.mark.parametrize("keep", [False, True])
def test_predictions_may_have_the_punctuation(tiny, keep):
    files = predictions(tiny, tiny.parent, keep_punctuation=True)
    result = audit(tiny, predicted=files, keep_punctuation=keep, protocol="standard")
    expected = audit(tiny, parser="right", keep_punctuation=keep, protocol="standard", seeds=1)
    assert numbers(result) == numbers(expected)
    assert result.sentences == (3 if keep else 2)  # "Hush !" has two words only with its mark


def test_the_gold_itself_scores_100(tiny):
    assert audit(tiny, predicted=[tiny, predictions(tiny, tiny.parent)[1]]).original == 100


@pytest.mark.parametrize("style", ["tagged", "labelled", "bare"])
@pytest.mark.parametrize(
    ("change", "line", "message"),
    [
        (lambda t: t.replace("owl", "cat", 1), 1, "sentence 1 .*word 2 .*'cat'.*'owl'"),
        (lambda t: t.replace("fear", "like"), 2, r"sentence 2 \(.*gold.mrg:3\): word 2 is 'like'"),
        (lambda t: t.splitlines()[0], 1, "tree_count.*end before sentence 2"),
        (lambda t: f"{t}\n{t}", 3, "tree_count.*only 2 sentences"),
        (lambda t: t[:-1], 2, "unclosed_bracket"),
    ],
)
def test_a_wrong_prediction_is_named(tiny, style, change, line, message):
    first, second = predictions(tiny, tiny.parent, style)
    first.write_text(change(first.read_text()))
    with pytest.raises(FormatError, match=message) as caught:
        audit(tiny, predicted=[first, second])
    assert (caught.value.file, caught.value.line) == (str(first), line)


def test_swapped_files_are_told_so(tiny):
    with pytest.raises(FormatError, match="in the other order"):
        audit(tiny, predicted=predictions(tiny, tiny.parent)[::-1])


def test_an_export_overwrites_nothing_else(tiny):
    predictions(tiny, tiny.parent)
    predictions(tiny, tiny.parent)
    with pytest.raises(InputError, match="holds something else"):
        predictions(tiny, tiny.parent, keep_punctuation=True)


def test_splits_and_a_users_punctuation_tags(tiny):
    assert audit(parser="right", split="test", seeds=1).sentences == 412
    assert audit({"validation": tiny}, parser="right", split="dev").sentences == 2
    assert audit(tiny, parser="right", punctuation="D A").protocol.endswith("(tags: A D)")
    tiny.write_text(conllu(2, 0, 2))
    assert "derived from dependency" in audit(tiny, parser="right").explanation


@pytest.mark.parametrize("with_root", [True, False])
@pytest.mark.parametrize("shift", [(0, -1), (1, 0)])
def test_spans_that_include_their_ends_are_refused(tiny, shift, with_root):
    def parser(distances):
        spans = plain_parsers.dist(distances)
        if not with_root:
            spans -= {(0, len(distances) + 1)}
        return {(start + shift[0], end + shift[1]) for start, end in spans}

    def chain(words):  # the one that this convention would turn into another tree
        return parser(np.arange(len(words) - 1) * (1 if shift[0] else -1))

    for subject in (
        {"parser": parser},
        {"parser": parser, "takes": "distances"},
        {"extractor": chain},
    ):
        with pytest.raises(InputError, match="seem to include their ends"):
            audit(tiny, **subject)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one thing"),
        ({"parser": "dist", "extractor": nested}, "exactly one thing"),
        ({"parser": "marte"}, "Did you mean 'mart'"),
        ({"parser": "nowhere:parse"}, "cannot load the parser"),
        ({"parser": lambda s: 1 / 0}, "cannot tell what the parser .*ZeroDivisionError"),
        ({"parser": "dist", "punctuation": ".,:"}, "put spaces between tags"),
        (
            {"model": lambda w: -uniform(w), "feature": "hellinger", "weights": "full-attention"},
            "after the softmax",
        ),
        ({"parser": "dist", "seeds": 0}, "seeds must be"),
        ({"parser": "dist", "protocol": "evalp"}, "Did you mean 'evalb'"),
        ({"feature": sloped}, "say which weights"),
        ({"feature": "hellinger", "weights": "hidden"}, "not hidden states"),
        ({"feature": lambda h: h, "weights": "hidden"}, r"has shape \(7, 64\)"),
        ({"feature": "l2", "weights": "hidden", "parser": "mart"}, "MART takes matrix"),
        ({"model": lambda w: [np.nan] * len(w)}, r"on sentence 1 \(.*gold.mrg:1\).*finite"),
        ({"extractor": lambda w: [(0, 2), (1, 3)]}, "crosses another span"),
        ({"extractor": lambda w: [(0, 9)]}, "not a half-open span of 5 words"),
        ({"extractor": lambda w: nested(w[1:])}, "sentence 1 .*word 1 is 'owl'"),
        ({"extractor": lambda w: None}, "must return"),
        ({"extractor": lambda w: [2, 0, 2, 5, 2]}, "sentence 1 .*look like heads"),
        ({"extractor": lambda w: np.arange(len(w))}, "look like heads"),
        ({"extractor": lambda w: list(range(len(w)))}, "look like heads"),
        ({"parser": "nowhere/mine.py:parse"}, "mine.py:parse: no such file"),
        ({"predicted": "one.trees"}, "two files"),
        ({"predicted": [ROOT / "a", ROOT / "b"]}, "no such file"),
    ],
)
def test_mistakes_get_a_clear_error(tiny, arguments, message):
    with pytest.raises(InputError, match=message):
        audit(tiny, **arguments)
