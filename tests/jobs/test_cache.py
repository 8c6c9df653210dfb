"""A cache gives back what these very inputs and this very code wrote, or nothing."""

import errno
from pathlib import Path

import pytest

from treebias.engine.jobs.cache import Cache

MODULE = "treebias.core.extraction"
IMPORTED = "core.features"  # by that module


def test_any_changed_or_missing_byte_makes_an_entry_count_as_missing(tmp_path):
    cache = Cache(tmp_path, MODULE)
    cache.write("owls", b"hunt")
    assert (cache.read("owls"), cache.read("mice")) == (b"hunt", None)
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            file.write_bytes(damaged)
            assert cache.read("owls") is None


def test_a_whole_entry_under_another_entrys_name_is_not_used(tmp_path):
    cache = Cache(tmp_path, MODULE)
    cache.write("owls", b"hunt")
    cache.write("mice", b"hide")
    first, second = tmp_path.iterdir()
    first.write_bytes(second.read_bytes())
    assert (cache.read("owls"), cache.read("mice")) in [(None, b"hide"), (b"hunt", None)]


def test_other_code_replaces_an_entry_and_does_not_read_it(tmp_path, edit_code):
    Cache(tmp_path / "cache", MODULE).write("owls", b"old")
    edit_code(IMPORTED)
    cache = Cache(tmp_path / "cache", MODULE)
    assert cache.read("owls") is None
    cache.write("owls", b"new")
    assert (cache.read("owls"), len(list(cache.folder.iterdir()))) == (b"new", 1)


def test_code_that_is_edited_under_a_running_process_neither_reads_nor_writes(tmp_path, edit_code):
    before = Cache(tmp_path / "cache", MODULE)
    before.write("owls", b"old")
    edit_code(IMPORTED, while_running=True)
    after = Cache(tmp_path / "cache", MODULE)
    after.write("owls", b"unknown")
    assert (after.read("owls"), before.read("owls")) == (None, b"old")


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS, errno.EACCES, errno.EDQUOT])
def test_a_folder_that_takes_nothing_is_named_once(tmp_path, monkeypatch, capsys, number):
    def refuse(path, content):
        path.touch()
        raise OSError(number, "refused")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    cache = Cache(tmp_path, MODULE)
    cache.write("owls", b"hunt")
    cache.write("mice", b"hide")
    (said,) = capsys.readouterr().err.splitlines()
    assert said.startswith(f"{tmp_path}: ")
    assert not list(tmp_path.iterdir())
