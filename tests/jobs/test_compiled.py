import pytest
from numba import config

from treebias.jobs.compiled import compiled


def twice(number):
    return 2 * number


@pytest.mark.parametrize(("folder", "hits"), [("cache", 1), ("file/cache", 0)])
def test_the_cache_is_used_if_there_is_a_folder_for_it(tmp_path, monkeypatch, folder, hits):
    (tmp_path / "file").touch()
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / folder))
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    first, second = compiled()(twice), compiled()(twice)
    assert (first(2), second(3), len(second.stats.cache_hits)) == (4, 6, hits)
