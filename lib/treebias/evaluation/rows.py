"""The lines of a task's files, each of which knows where it came from."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treebias.core.errors import FormatError
from treebias.engine.lines import opened, read_lines, split_lines

_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can spell one, and no tokenizer takes it


@dataclass(frozen=True)
class Line:
    file: Path
    number: int
    fields: dict[str, Any]

    def fault(self, cause: str, detail: str) -> FormatError:
        return FormatError(str(self.file), self.number, cause, detail)

    def value(self, name: str) -> Any:
        if name not in self.fields:
            raise self.fault("missing_field", f"there is no {name!r}")
        return self.fields[name]

    def text(self, name: str) -> str:
        return self._checked(name, self.value(name))

    def texts(self, name: str) -> list[str]:
        if not isinstance(texts := self.value(name), list):
            raise self.fault("wrong_value", f"{name} must be a list of texts")
        return [self._checked(f"each of {name}", text) for text in texts]

    def real(self, name: str) -> float:
        value = self.value(name)
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
        raise self.fault("wrong_value", f"{name} must be a number like 1234.5, not {value!r:.40}")

    def whole(self, name: str, below: float = math.inf) -> int:
        if not (number := self.real(name)).is_integer() or not 0 <= number < below:
            wanted = "a whole number" if below == math.inf else f"from 0 to {below - 1}"
            raise self.fault("wrong_value", f"{name} must be {wanted}, not {number:g}")
        return int(number)

    def _checked(self, name: str, text: object) -> str:
        if not isinstance(text, str):
            raise self.fault("wrong_value", f"{name} must be text, not {text!r:.40}")
        if half := _SURROGATE.search(text):
            raise self.fault("wrong_value", f"{name} holds {half[0]!r}, half of a character")
        return text


def read_jsonl(path: Path) -> list[Line]:
    with opened(path) as stream:
        lines = [
            _json_line(path, number, text)
            for number, text in split_lines(stream, path)
            if text.strip()[:1] not in ("", "#")
        ]
    return not_empty(path, lines)


def read_line_pairs(path: Path) -> list[Line]:
    """As Zorro has them: an ungrammatical sentence, and on the next line its grammatical twin."""
    lines = [(number, text.strip()) for number, text in read_lines(path) if text.strip()]
    if len(lines) % 2:
        detail = "sentences come in pairs, and this one has no twin"
        raise FormatError(str(path), lines[-1][0], "missing_field", detail)
    pairs = [
        Line(path, number, {"sentence_bad": bad, "sentence_good": good})
        for (number, bad), (_, good) in zip(lines[::2], lines[1::2], strict=True)
    ]
    return not_empty(path, pairs)


def _json_line(path: Path, number: int, text: str) -> Line:
    try:
        if isinstance(fields := json.loads(text), dict):
            return Line(path, number, fields)
        why = ""
    except json.JSONDecodeError as error:
        why = f" (column {error.colno}: {error.msg})"
    except (ValueError, RecursionError):
        why = " (too deep, or too long a number)"
    detail = f"each line must hold one JSON object, not {text.strip()[:40]!r}{why}"
    raise FormatError(str(path), number, "not_json", detail)


def not_empty(path: Path, lines: list[Line]) -> list[Line]:
    if not lines:
        raise FormatError(str(path), 1, "no_items", "there are no items here")
    return lines
