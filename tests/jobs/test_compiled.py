from pathlib import Path

import pytest
from numba import config

from treebias.core.compiled import compiled


def twice(number):
    return 2 * number


@pytest.mark.parametrize(("folder", "hits"), [("cache", 1), ("file/cache", 0)])
def test_the_cache_is_used_if_there_is_a_folder_for_it(tmp_path, monkeypatch, folder, hits):
    (tmp_path / "file").touch()
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / folder))
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    first, second = compiled()(twice), compiled()(twice)
    assert (first(2), second(3), len(second.stats.cache_hits)) == (4, 6, hits)


def test_damaged_machine_code_is_compiled_again_and_each_type_has_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    assert compiled()(twice)(2) == 4
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        content = file.read_bytes()
        file.write_bytes(content[:200] + bytes(len(content) - 200))
    again = compiled()(twice)
    assert (again(3), again(0.25), len(again.stats.cache_hits)) == (6, 0.5, 0)
