"""Wikipedia is read through Hugging Face's real client, from a server on this machine."""

import hashlib
import json
import random
import sys
from itertools import islice

import pyarrow
import pytest
from pyarrow.parquet import write_table

from file_server import serving
from support import run
from treebias.core.errors import InputError
from treebias.data.corpora import wikipedia

REVISION = "b04c8d1ceb2f5cd4588862100d08de323dccfbaa"
URL = f"/datasets/wikimedia/wikipedia/resolve/{REVISION}/20231101.en/"
FIRST, SECOND, THIRD = (f"train-0000{i}-of-00041.parquet" for i in range(3))

READ = """
import itertools, json, sys
from treebias.data.corpora.wikipedia import articles
print(json.dumps(list(itertools.islice(articles(), int(sys.argv[1])))))
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))


def parquet(path, texts, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    numbers = [str(i) for i in range(len(texts))]
    columns = {"id": numbers, "url": numbers, "title": numbers, "text": texts}
    write_table(pyarrow.table(columns), path, **options)
    return path


def as_the_hub(body):
    return {"X-Repo-Commit": REVISION, "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}


def test_files_come_one_at_a_time_and_again_only_if_they_have_changed(tmp_path):
    texts = {FIRST: ["a", "b\n\nc"], SECOND: ["d", "é"]}
    files = {URL + name: parquet(tmp_path / name, texts[name]).read_bytes() for name in texts}
    with serving(files, as_the_hub) as server:

        def read(articles):
            # The client reads its address as it is imported.
            hub = {"HF_ENDPOINT": server.url, "HF_HOME": tmp_path / "hub", "HF_HUB_OFFLINE": 0}
            return run([sys.executable, "-c", READ, articles], TREEBIAS_DATA_SOURCE="auto", **hub)

        assert json.loads(read(2).stdout) == texts[FIRST]
        assert [path.name for path in wikipedia.files_here()] == [FIRST]

        failed = read(5)
        assert [path for path in server.fetched if path in files] == list(files)
        assert "InputError: cannot get wikipedia" in failed.stderr
        assert f"https://huggingface.co{URL}{THIRD}" in failed.stderr
        assert str(wikipedia.folder()) in failed.stderr
        assert list(islice(wikipedia.articles(), 4)) == texts[FIRST] + texts[SECOND]

        parquet(wikipedia.files_here()[0], ["changed"])
        assert json.loads(read(2).stdout) == texts[FIRST]


def test_files_put_there_by_hand_count_and_a_gap_is_not_skipped():
    assert wikipedia.files_here() == []
    here = [parquet(wikipedia.folder() / name, [name, None]) for name in (FIRST, THIRD)]
    assert wikipedia.files_here() == here
    articles = wikipedia.articles()
    assert list(islice(articles, 2)) == [FIRST, ""]
    with pytest.raises(InputError, match=f"(?s)TREEBIAS_DATA_SOURCE is local.*{SECOND}"):
        next(articles)


def test_bad_files_are_named(tmp_path):
    path = parquet(wikipedia.folder() / FIRST, ["a"])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{FIRST}: damaged"):
        next(wikipedia.articles())
    for columns, message in [
        ({"body": ["a"]}, "named text, among body"),
        ({"text": [1]}, "string"),
    ]:
        write_table(pyarrow.table(columns), tmp_path / "own.parquet")
        with pytest.raises(InputError, match=f"own.parquet: .*{message}"):
            next(wikipedia.parquet_texts(tmp_path / "own.parquet"))


def test_a_large_row_group_is_read_in_little_memory():
    draw = random.Random(0)
    texts = [draw.randbytes(1000).hex() for _ in range(20_000)]
    path = parquet(wikipedia.folder() / FIRST, texts, write_batch_size=64)
    before = pyarrow.total_allocated_bytes()
    held = [pyarrow.total_allocated_bytes() - before for _ in wikipedia.parquet_texts(path)]
    assert len(held) == len(texts)
    assert 0 < max(held) < path.stat().st_size / 4
