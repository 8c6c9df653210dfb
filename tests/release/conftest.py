import shutil
from pathlib import Path

import pytest


@pytest.fixture
def written(tmp_path):
    """A copy of what the release wrote, since opening some of it changes it."""
    return shutil.copytree(Path(__file__).with_name("fixtures"), tmp_path / "written")
