"""The text that every arm is finetuned on, and the job that tokenizes it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from treebias.core.errors import InputError
from treebias.data.corpora.deferred import deferred_corpus
from treebias.data.corpora.text import Text, expected_words
from treebias.data.models.source import TokenizerFile, tokenizer_file
from treebias.engine.jobs.deferred import Deferred, DeferredData
from treebias.engine.jobs.job import Job
from treebias.presets.scales import Scale
from treebias.pretraining.work import prepare_text

TOKENIZING_SETTINGS = ("text", "text_tokenizer", "text_vocabulary", "text_separator")

_TOKENS_PER_WORD = 1.6


def tokenizing_job(scale: Scale, read_text: Callable[[], Text]) -> Job:
    """Build the job that tokenizes the scale's text. `read_text` is called once it is needed."""
    text = deferred_corpus(scale.texts("text"), lambda: _long_enough(read_text(), scale))
    data: dict[str, Deferred[Any]] = {"text": text}
    settings: dict[str, object] = {}
    if scale.text_tokenizer == "learned":
        settings["vocabulary"] = scale.text_vocabulary
    else:
        data["given"] = _deferred_tokenizer(scale.text_tokenizer)
    if scale.text_separator == "none":
        settings["separated"] = False
    return Job(
        kind="text",
        version=1,
        function=prepare_text,
        settings=settings,
        data=DeferredData(**data),
        labels={"changes": scale.changes(TOKENIZING_SETTINGS)},
    )


def estimated_tokens(text_job: Job, scale: Scale) -> float:
    """Estimate the tokens of the training text from its words, as only that job can count them."""
    text = cast(DeferredData, text_job.data).given["text"]
    if isinstance(text, Deferred) and text.missing():
        words = sum(map(expected_words, scale.texts("text")))
    else:
        words = cast(Text, text_job.data["text"]).words("train")
    return _TOKENS_PER_WORD * words


def _long_enough(text: Text, scale: Scale) -> Text:
    if text.words("train") < scale.context:
        raise InputError(
            f"{', '.join(scale.text)}: the training part has too little text to fill one block of "
            f"{scale.context} tokens. Give more text, with one paragraph on each line, because it "
            "is divided between lines into training, validation and test parts."
        )
    return text


def _deferred_tokenizer(name: str) -> Deferred[TokenizerFile]:
    def missing() -> list[str]:
        if Path(name).expanduser().exists():
            return []
        try:
            tokenizer_file(name, fetches=False)
        except InputError:
            return [f"{name}'s tokenizer"]
        return []

    return Deferred(name, lambda: tokenizer_file(name), missing)
