"""Loading a model takes longer than auditing a tiny one, so the tests share what they load."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from treebias.branching.models import LanguageModel


@contextmanager
def loading_once(folders):
    """Load the model in each of these folders only once. No test may change their files."""
    unchanging, loaded = set(folders), {}
    load = LanguageModel.load

    def load_once(source, revision=None, untrained=False):
        folder = Path(source)
        if untrained or folder not in unchanging:
            return load(source, revision, untrained)
        if folder not in loaded:
            loaded[folder] = load(source, revision)
        return loaded[folder]

    with patch.object(LanguageModel, "load", load_once):
        yield
