"""The public functions take their arguments as the docs say, and refuse others in words."""

import pytest

from treebias.api import Encoding, InputError, audit, compare_pretraining, evaluate, parse_text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Encoding(len, "dependency", "length"), "a name"),
        (lambda: Encoding("", "dependency", len), "a name"),
        (lambda: compare_pretraining(baselines=[], scale="smoke"), "nothing to compare"),
        (lambda: evaluate("never loaded", seed=-1), "seed.*at least 0"),
        (lambda: evaluate("never loaded", rate=-1), "rate.*above 0"),
        (lambda: audit(parser="dist", seeds=[0, 1]), "seeds.*whole number"),
        (lambda: parse_text("text", "out", words="1M"), "words.*whole number"),
        (lambda: compare_pretraining(scale="smoke").model("arc", -1), "seed.*at least 0"),
    ],
)
def test_a_wrong_argument_is_refused_before_any_work(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_parse_text_takes_one_source_and_paths_as_strings(tmp_path):
    (text := tmp_path / "text.txt").write_text("Owls hunt mice.", encoding="utf-8")
    with pytest.raises(InputError, match="no-models-here"):
        parse_text(str(text), str(tmp_path / "out"), str(tmp_path / "no-models-here"))
