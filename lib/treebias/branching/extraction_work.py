"""These jobs choose each method's layer and head, and score its trees, for Tables 1 and 4.

They import torch only when they run, so that planning them does not wait for it.
"""

from typing import TYPE_CHECKING, Any

from treebias.data.models.source import Folder, source_of
from treebias.data.models.tokenizers import load_tokenizer
from treebias.engine.jobs.job import Tables
from treebias.engine.jobs.workspace import Workspace

if TYPE_CHECKING:
    from treebias.branching.models import LanguageModel


def from_trained(space: Workspace, reverses_tokens: bool = False, **settings: Any) -> Tables:
    """Measure the gaps of a model that was trained on L and of its twin.

    A twin that `reverses_tokens` has learned each word's subword tokens backwards too.
    """
    from treebias.branching.model_rows import Trial, rows_of_twins

    model, twin = _load(space, space.parent("original")), _load(space, space.parent("reversed"))
    if reverses_tokens:
        twin = twin.spelling_backwards()
    return rows_of_twins(model, twin, Trial(**settings), space.report)


def from_untrained(
    space: Workspace,
    model: str,
    architecture: Any,
    seed: int,
    reverses_tokens: bool = False,
    **settings: Any,
) -> Tables:
    """Measure the gaps of the initialisation from which both twins were trained."""
    from treebias.branching.model_rows import Trial, rows_of_twins
    from treebias.branching.training import new_model
    from treebias.data.models.saving import save_model

    tokenizer = load_tokenizer(space.parent("corpus"))
    save_model(new_model(model, architecture, tokenizer, seed), tokenizer, space.scratch)
    untrained = _load(space, space.scratch)
    twin = untrained.spelling_backwards() if reverses_tokens else untrained
    return rows_of_twins(untrained, twin, Trial(**settings), space.report)


def from_pretrained(
    space: Workspace,
    model: str | Folder,
    revision: str | None = None,
    untrained: bool = False,
    **settings: Any,
) -> Tables:
    """Score the trees of someone else's model, for which no twin was trained.

    So it has a gap only if it reads in both directions, which gives it a mirror twin.
    """
    from treebias.branching.model_rows import Trial, rows_of_one_model

    loaded = _load(space, *source_of(model, revision), untrained)
    space.details["revision"] = loaded.revision
    return rows_of_one_model(loaded, Trial(**settings), space.report)


def _load(space: Workspace, *source: Any) -> "LanguageModel":
    """Load a model as `LanguageModel.load` does, and note the device in the job's record."""
    from treebias.branching.models import LanguageModel
    from treebias.engine.devices import best_device
    from treebias.engine.training import note_device

    model = LanguageModel.load(*source)
    note_device(space, best_device())
    return model
