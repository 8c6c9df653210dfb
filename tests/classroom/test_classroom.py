"""These tests cover the worksheet, the committed lessons, the explorer and the probes."""

import base64
import math
import re
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest

from support import tiny_model
from treebias.classroom import cases, explorer
from treebias.classroom.handouts import SOLUTIONS, handout, handout_path
from treebias.classroom.models import Probe
from treebias.classroom.panels import TITLES, panels
from treebias.classroom.worksheet import Worksheet, YourTurn
from treebias.core.errors import InputError
from treebias.core.parsers import PARSERS
from treebias.run.notebooks import classroom_notebooks

NOTEBOOKS = {notebook.name: notebook for notebook in classroom_notebooks()}
LESSONS = {
    name: notebook for name, notebook in NOTEBOOKS.items() if notebook.path.parent.name == SOLUTIONS
}
EXERCISE = re.compile(r"sheet\.(predict|test)\(")
OWLS = next(iter(explorer.EXAMPLES.values()))


def cells(path, kind="code"):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == kind]


def said(capsys):
    """Give what has been displayed, which IPython prints when there is no notebook."""
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "outcome", "within", "right"),
    [
        (22, 22.4, 5, True),
        (250, 22.4, 5, False),
        (np.float32(3), 3, 0, True),
        (math.nan, 3, 5, False),
        ((0, 1, 1, 0), [0, 1, 1, 0], None, True),
        ([0, 1, 0, 1], [0, 1, 1, 0], None, False),
        ([[3, 5], [0, 2]], {(0, 2), (3, 5)}, None, True),
        ({(0, 2)}, {(0, 2), (3, 5)}, None, False),
        ("yes", "no", None, False),
    ],
)
def test_a_prediction_is_marked_and_the_lesson_goes_on(answer, outcome, within, right, capsys):
    sheet = Worksheet()
    sheet.predict("it", answer)
    sheet.check("it", outcome, within)
    assert ("✓ Right" if right else "✗ Not so") in said(capsys)
    sheet.summary()
    assert ("✓" in said(capsys)) == right


def test_no_outcome_shows_before_a_usable_prediction(capsys):
    sheet = Worksheet()
    with pytest.raises(YourTurn, match=r"three dots.*'yes', 'no'"):
        sheet.predict("it", ..., among=["yes", "no"])
    with pytest.raises(YourTurn, match="'maybe'"):
        sheet.predict("it", "maybe", among=["yes", "no"])
    with pytest.raises(YourTurn, match="First run the cell above"):
        sheet.check("it", "yes")
    sheet.predict("it", "12%")
    with pytest.raises(YourTurn, match="a plain number"):
        sheet.check("it", 12, within=1)
    with pytest.raises(YourTurn, match="Predict a list"):
        sheet.check("it", [1, 2])
    assert not said(capsys)
    sheet.predict("it", " YES", among=["yes", "no"])
    sheet.check("it", "yes")
    assert "✓" in said(capsys)


def test_a_students_words_stay_text(capsys):
    sheet = Worksheet()
    sheet.predict("it", "<script>")
    sheet.check("it", "no")
    assert "&lt;script&gt;" in said(capsys)


def dist_that_looks_outside(distances, i, j):
    if j - i < 2:
        return set()
    k = 1 + distances.index(max(distances[i : j - 1]))
    parts = (dist_that_looks_outside(distances, *span) for span in ((i, k), (k, j)))
    return {(i, j)}.union(*parts)


def off_by_one_dist(distances, i, j):
    if j - i < 2:
        return set()
    k = max(range(i + 1, j), key=lambda k: distances[k - 1 - i])  # right only at the start
    return {(i, j)} | off_by_one_dist(distances, i, k) | off_by_one_dist(distances, k, j)


@pytest.mark.parametrize(
    ("function", "given", "message"),
    [
        (lambda heads: ..., cases.depths, "Your turn"),
        (lambda heads: [int(h > 0) for h in heads], cases.depths, r"should give \[0, 1, 2\]"),
        (lambda heads: [heads[h] for h in heads], cases.depths, "raises IndexError"),
        (lambda start: start[-1], cases.still_open, "should give"),
        (lambda p: len(p) / sum(p), cases.perplexity, "should give 4"),
        (lambda spans, n: {(n - i, n - j) for i, j in spans}, cases.mirror, "should give"),
        (lambda guess, gold: 100 * len(guess & gold) / len(guess), cases.f1, "should give"),
        (lambda guess, gold: 100 * len(guess & gold) / len(gold), cases.f1, "should give"),
        (off_by_one_dist, cases.dist, "should give"),
        (dist_that_looks_outside, cases.dist, r"\[3, 1, 3, 2\], 1, 4\) raises RecursionError"),
        (lambda spans, n: [(n - j, n - i) for i, j in spans], cases.mirror, "no set"),
    ],
)
def test_the_cases_catch_the_usual_slips(function, given, message):
    with pytest.raises(YourTurn, match=message):
        Worksheet().test(function, given())


def test_an_endless_function_is_stopped_and_holds_up_the_lesson_until_it_is_mended():
    def depths(heads):
        while heads:
            pass

    (sheet := Worksheet()).predict("next", 1)
    with pytest.raises(YourTurn, match="does not end"):
        sheet.test(depths)
    with pytest.raises(YourTurn, match="mend depths"):
        sheet.check("next", 1, within=0)
    sheet.test(depths, [(([],), None)])
    sheet.check("next", 1, within=0)


def test_a_right_prediction_stays_right_when_other_inputs_are_tried(capsys):
    (sheet := Worksheet()).predict("next id", 88)
    sheet.check("next id", 88, within=0)
    sheet.check("next id", 17, within=0)
    sheet.summary()
    shown = said(capsys)
    assert "The outcome is now 17" in shown
    assert "✗" not in shown

    sheet.predict("next id", 230)
    sheet.check("next id", 17, within=0)
    assert "✗" in said(capsys)


def test_a_cell_that_calls_a_blank_function_gives_a_hint():
    students_copy = handout_path(LESSONS["classroom/solutions/2_direction"])
    sources = [cell.source for cell in cells(students_copy)]
    (blank_f1,) = (source for source in sources if "def f1" in source)
    (calling_it,) = (source for source in sources if "f1(guess, gold)" in source)
    names = {"sheet": Worksheet()}
    with pytest.raises(YourTurn, match=r"run the cell above.*f1"):
        exec(calling_it, names)
    with pytest.raises(YourTurn, match="write f1"):
        exec(blank_f1, names)
    with pytest.raises(YourTurn, match="mend f1"):
        exec(calling_it, names)


def test_a_renamed_exercise_is_told_so():
    with pytest.raises(YourTurn, match="no cases for off_by_one_dist"):
        Worksheet().test(off_by_one_dist)


def test_a_function_may_round_where_that_does_not_show(capsys):
    Worksheet().test(lambda a, b: round(200 * len(a & b) / (len(a) + len(b)), 4), cases.f1())
    assert "passes all" in said(capsys)


@pytest.mark.parametrize("name", LESSONS)
def test_a_cell_shows_nothing_before_its_predictions_are_made(name):
    """Shift+Enter runs a cell even if the one above it stopped."""
    for cell in cells(LESSONS[name].path):
        if predicted := re.findall(r'sheet\.predict\((".*?"),', cell.source):
            guard = f"sheet.wait_for({predicted[-1]})"
        elif "sheet.check" in cell.source and not cell.source.startswith(guard):
            for output in cell.outputs:
                assert output.get("data", {}).get("text/plain", "").startswith("✓")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_is_committed_executed_and_only_training_escapes_nbval(name):
    code = cells(NOTEBOOKS[name].path)
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for cell in code:
        assert all(output.get("name") != "stderr" for output in cell.outputs)
        if "nbval" in f"{cell.metadata}{cell.source}".lower():
            assert "probes(" in cell.source
            assert "sheet." not in cell.source


def test_the_links_lead_to_files():
    paths = [notebook.path for notebook in NOTEBOOKS.values()]
    paths += [handout_path(lesson) for lesson in LESSONS.values()]
    assert LESSONS
    for path in paths:
        text = "".join(cell.source for cell in cells(path, "markdown"))
        assert all((path.parent / link).exists() for link in re.findall(r"\]\((.*?)\)", text))


@pytest.mark.parametrize("name", LESSONS)
def test_the_solutions_get_every_exercise_right(name):
    code = cells(LESSONS[name].path)
    exercises = sum(len(EXERCISE.findall(cell.source)) for cell in code)
    marks = re.findall("[✓✗]", code[-1].outputs[0].data["text/plain"])
    assert marks == ["✓"] * exercises


@pytest.mark.parametrize("name", LESSONS)
def test_the_students_copy_is_up_to_date_and_holds_no_answer(name):
    path = handout_path(LESSONS[name])
    assert path.read_text("utf-8") == handout(LESSONS[name]), "run `make classroom`"
    exercises = [cell.source for cell in cells(path) if EXERCISE.search(cell.source)]
    assert exercises
    assert not any(cell.outputs for cell in cells(path))
    for source in exercises:
        statements = source.splitlines() if "sheet.predict" in source else [source]
        for statement in statements:
            names = {"sheet": Worksheet(), "signs": ["a"], "verdicts": ["a"]}
            if "sheet." in statement:
                with pytest.raises(YourTurn, match="Your turn"):
                    exec(statement, names)


@pytest.mark.parametrize("name", LESSONS)
def test_the_plan_gives_each_part_its_minutes(name):
    text = "\n".join(cell.source for cell in cells(LESSONS[name].path, "markdown"))
    plan = (LESSONS[name].path.parents[1] / "README.md").read_text("utf-8")
    start = 5
    for title, minutes in re.findall(r"# (?:Part )?(.*) \((\d+) minutes\)", text):
        end = start + int(minutes)
        assert re.search(rf"\b{start}\W+{end}\W+{re.escape(title)}", plan), title
        start = end
    assert start == 90


def drawings_by_tab(tabs):
    return [sum(bool(picture.svg) for picture in tabs[title]) for title in TITLES]


@pytest.mark.parametrize("example", explorer.EXAMPLES)
def test_every_example_has_every_drawing(example):
    assert drawings_by_tab(panels(*explorer.EXAMPLES[example], 0)) == [1, 3, len(PARSERS)]


def test_the_draws_expose_the_biased_parsers_and_no_other():
    captions = [picture.caption for draw in range(21) for picture in panels(*OWLS, draw)["Parsers"]]
    caught = {caption.split(":")[0] for caption in captions if "do not mirror" in caption}
    assert caught == {"COO", "MART", "RIGHT-B", "LEFT-B"}


def test_words_without_a_tree_or_heads_get_the_drawings_that_need_none(monkeypatch, tmp_path):
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path))
    tabs = panels("owls hunt mice", "2 0", 0)
    assert drawings_by_tab(tabs) == [0, 0, len(PARSERS)]
    assert "2 heads" in tabs["Encodings"][-1].caption


@pytest.mark.parametrize("text", ["", "owls", "(S (NNS Owls)", "w " * 41, "(S (. .) (. .))"])
def test_what_cannot_be_drawn_is_said_and_the_last_drawing_is_cleared(text):
    live = explorer.Explorer(*OWLS, TITLES[0])
    page = live.pages[TITLES[0]]
    before = page.value
    live.tree.value = text
    assert live.problem.value
    assert not any(page.value for page in live.pages.values())
    live.tree.value = "(S (NNS Cats) (VBP purr))"
    assert not live.problem.value
    assert page.value not in ("", before)


def test_heads_are_kept_while_the_sentence_has_as_many_words():
    live = explorer.Explorer("(S (N Olws) (V hunt))", "2 0", TITLES[0])
    encodings = live.pages["Encodings"]
    live.tree.value = "(S (N Owls) (V hunt)"
    assert "brackets" in live.problem.value
    assert "unclosed_bracket" not in live.problem.value
    live.tree.value += ")"
    assert encodings.value.count("<img") == 3
    live.tree.value = "(S (N Owls) (V hunt) (N mice))"
    assert "2 heads" in encodings.value
    assert encodings.value.count("<img") == 1


def test_the_explorers_advice_works_in_a_new_kernel(capsys):
    names = {}
    for cell in cells(NOTEBOOKS["classroom/explorer"].path):
        exec(cell.source, names)
    assert "cells from the first one down to this one" in said(capsys)


def test_choosing_an_edited_example_again_restores_it():
    title = list(explorer.EXAMPLES)[1]
    live = explorer.Explorer(*OWLS, TITLES[0])
    for _ in range(2):
        live.example.value = title
        assert (live.tree.value, live.heads.value) == explorer.EXAMPLES[title]
        assert live.pages["Encodings"].value.count("<img") == 3
        live.tree.value = "(S (NNS Cats) (VBP purr))"
        assert live.example.value is None


def test_the_explorer_scores_as_the_lesson_does_and_its_japanese_leans_left():
    def right_branching_f1(text):
        captions = [picture.caption for picture in panels(text, "", 0)["Parsers"]]
        (caption,) = (caption for caption in captions if "RIGHT-B" in caption)
        return [int(number) for number in re.findall(r"\b\d+\b", caption)]

    owl = "(S (NP (DT The) (NN owl)) (VP (VBZ hunts) (NP (JJ small) (NNS mice))))"
    japanese, _ = list(explorer.EXAMPLES.values())[-1]
    assert right_branching_f1(owl) == [75, 50]
    assert right_branching_f1(japanese) == [17, 100]


def test_the_explorer_takes_a_tree_only_as_text():
    with pytest.raises(InputError, match=r"string.*list"):
        explorer.explore(["owls", "hunt"])


def test_markup_stays_text_in_the_explorer():
    words = ["<script>", "$x$", "=1+1", "&amp;"]
    tree = f"(S {' '.join(f'(NN {word})' for word in words)})"
    for page in explorer.Explorer(tree, "2 0 2 2", TITLES[0]).pages.values():
        assert "<script" not in page.value
        images = re.findall(r'base64,([^"]+)', page.value)
        assert images
        for image in images:
            texts = set(ElementTree.fromstring(base64.b64decode(image)).itertext())
            assert set(words) <= texts


def test_a_probe_gives_the_models_own_chances(tmp_path):
    probe = Probe(tiny_model(tmp_path))
    assert sum(probe.next_id([1, 2]).values()) == pytest.approx(1)
    short, longer = probe.chances("owls hunt"), probe.chances("owls hunt mice")
    assert longer[:2] == pytest.approx(short, rel=1e-4)
    assert len(longer) == 3
    assert probe.states(["owls", "hunt"]).shape == (2, 32)
    long = probe.states(["owls", "hunt"] * 16)
    assert long.shape == (32, 32)
    assert long[:2] == pytest.approx(probe.states(["owls", "hunt"]), abs=1e-5)
    for ask in (
        lambda: probe.next_id([]),
        lambda: probe.next_id([10**6]),
        lambda: probe.chances(""),
        lambda: probe.chances("owls " * 20),
        lambda: probe.states(["owls"], layer=2),
    ):
        with pytest.raises(InputError):
            ask()
