from pathlib import Path

import pytest

from treebias.show.privacy import path_hider


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("{here}/client é/trees/a.mrg:3: bad", "trees/a.mrg:3: bad"),
        ('treebank = "client é/trees"', 'treebank = "trees"'),
        ("\x1b[32m{here}/client é/trees\x1b[0m", "\x1b[32mtrees\x1b[0m"),
        ("https://me:p@ss@127.0.0.1/a@b failed", "https://127.0.0.1/a@b failed"),
        ("get 'https://127.0.0.1/a.zip?token=b&c=d' now?", "get 'https://127.0.0.1/a.zip' now?"),
        ("/not there/yet/out.csv", "out.csv"),
        ("{home}/elsewhere", "~/elsewhere"),
        ("distilbert/distilgpt2 and/or trees", "distilbert/distilgpt2 and/or trees"),
    ],
)
def test_only_base_names_and_no_credentials_are_left(tmp_path, monkeypatch, text, shown):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "client é" / "trees").mkdir(parents=True)
    hide = path_hider(
        {"splits": '{"test": "client é/trees"}', "model": "distilbert/distilgpt2"},
        "/not there/yet/out.csv",
    )
    text = text.format(here=tmp_path, home=Path.home())
    assert hide({text: [text, 3]}) == {shown: [shown, 3]}
