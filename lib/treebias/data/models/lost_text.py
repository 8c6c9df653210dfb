"""Some text never reaches a model, because its tokenizer loses it. This finds that text."""

import json
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tokenizers import Tokenizer

from treebias.core.errors import InputError
from treebias.core.sampling import in_batches

_MARKER = "\0lost\0"
_TEXTS_AT_ONCE = 1024


def check_survives(tokenizer: Any, texts: Sequence[str], source: str) -> list[int]:
    """Return how many characters of each text are lost, and refuse texts that are mostly lost.

    A character is lost if it becomes the unknown token, or if no token stands for it at all.
    The `tokenizer` is one of transformers, and `source` names the texts in a message.
    """
    marking, unknown_id = _marking_copy(tokenizer)
    lost = []
    for batch in in_batches(texts, _TEXTS_AT_ONCE):
        encodings = marking.encode_batch(batch, add_special_tokens=False)
        for text, encoding in zip(batch, encodings, strict=True):
            lost.append(_lost_in(text, encoding, unknown_id))
    if not any(lost):
        return lost

    worst = texts[lost.index(max(lost))]
    total = sum(len("".join(text.split())) for text in texts)
    if 2 * sum(lost) > total:
        raise InputError(
            f"{source}: {sum(lost) / total:.0%} of its characters are unknown to this model's "
            f"tokenizer, or dropped by it, as in {worst[:60]!r}. Use a model for this language."
        )
    for text, count in zip(texts, lost, strict=True):
        if not count:
            continue
        try:
            tokenizer(text, verbose=False)
        except Exception:  # the library raises nothing narrower
            raise InputError(
                f"{source}: part of {text[:60]!r} is unknown to this model's tokenizer, which "
                "has no unknown token to put in its place. Leave it out, or use another model."
            ) from None
    return lost


@lru_cache(maxsize=1)
def _marking_copy(tokenizer: Any) -> tuple[Tokenizer, int]:
    """Return a copy that marks with one token all that it does not know, and that token's id.

    Without an unknown token, BPE drops such characters in silence and misplaces the others.
    """
    saved = json.loads(tokenizer.backend_tokenizer.to_str())
    model = saved["model"]
    if model["type"] == "Unigram":
        if model["unk_id"] is None:
            model["unk_id"] = len(model["vocab"])
            model["vocab"].append([_MARKER, 0.0])
        unknown_id = model["unk_id"]
    else:
        if model["unk_token"] not in model["vocab"]:
            model["unk_token"] = _MARKER
            model["vocab"][_MARKER] = max(tokenizer.get_vocab().values()) + 1
        unknown_id = model["vocab"][model["unk_token"]]
    copy = Tokenizer.from_str(json.dumps(saved | {"truncation": None, "padding": None}))
    copy.encode_special_tokens = True  # a text that spells out a special token is still text
    return copy, unknown_id


def _lost_in(text: str, encoding: Any, unknown_id: int) -> int:
    """Count the characters of one text that no known token stands for, apart from spaces."""
    covered: set[int] = set()
    unknown: set[int] = set()
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        places = unknown if token == unknown_id else covered
        places.update(range(start, end))
    dropped = {place for place in range(len(text)) if place not in covered}
    dropped = {place for place in dropped if not _may_be_merged(text[place])}
    return sum(not text[place].isspace() for place in dropped | unknown)


def _may_be_merged(character: str) -> bool:
    """Tell whether a tokenizer may rightly strip a character, or join it to the letter before."""
    is_korean_ending = "\u1160" <= character <= "\u11ff"
    is_accent_or_control = unicodedata.category(character)[0] in "MC"
    return is_accent_or_control or is_korean_ending
