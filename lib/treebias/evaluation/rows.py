"""This reads the lines of a task's files. Each knows where it came from, so errors can say so."""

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
    """This holds the fields of one line. Its methods check the kind of a field's value."""

    file: Path
    number: int
    fields: dict[str, Any]

    def fault(self, cause: str, detail: str) -> FormatError:
        return FormatError(str(self.file), self.number, cause, detail)

    def value(self, name: str) -> Any:
        if name not in self.fields:
            raise self.fault("missing_field", f"this line needs the field {name!r}, and has none")
        return self.fields[name]

    def text(self, name: str) -> str:
        return self._checked(name, self.value(name))

    def texts(self, name: str) -> list[str]:
        texts = self.value(name)
        if not isinstance(texts, list):
            raise self.fault("wrong_value", f"{name} must be a list of texts, not {texts!r:.40}")
        return [self._checked(f"each of {name}", text) for text in texts]

    def real(self, name: str) -> float:
        value = self.value(name)
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
        raise self.fault("wrong_value", f"{name} must be a number like 1234.5, not {value!r:.40}")

    def whole(self, name: str, below: float = math.inf) -> int:
        number = self.real(name)
        if not number.is_integer() or not 0 <= number < below:
            wanted = "a whole number" if below == math.inf else f"from 0 to {below - 1}"
            raise self.fault("wrong_value", f"{name} must be {wanted}, not {number:g}")
        return int(number)

    def _checked(self, name: str, text: object) -> str:
        if not isinstance(text, str):
            raise self.fault("wrong_value", f"{name} must be text, not {text!r:.40}")
        if half := _SURROGATE.search(text):
            detail = f"{name} holds {half[0]!r}, which is half of a character. Mend or remove it."
            raise self.fault("wrong_value", detail)
        return text


def read_jsonl(path: Path) -> list[Line]:
    """Read a JSON object from each line that is neither empty nor a comment."""
    lines = []
    with opened(path) as stream:
        for number, text in split_lines(stream, path):
            if text.strip() and not text.lstrip().startswith("#"):
                lines.append(_json_line(path, number, text))
    return not_empty(path, lines)


def read_line_pairs(path: Path) -> list[Line]:
    """Read pairs as Zorro has them: an ungrammatical sentence, and below it the grammatical one."""
    lines = [(number, text.strip()) for number, text in read_lines(path) if text.strip()]
    if len(lines) % 2:
        last_number, _ = lines[-1]
        detail = (
            "this last sentence has no partner. Each ungrammatical sentence must be followed by a "
            "grammatical one, so look for a line that is missing."
        )
        raise FormatError(str(path), last_number, "missing_field", detail)
    pairs = [
        Line(path, number, {"sentence_bad": bad, "sentence_good": good})
        for (number, bad), (_, good) in zip(lines[::2], lines[1::2], strict=True)
    ]
    return not_empty(path, pairs)


def not_empty(path: Path, lines: list[Line]) -> list[Line]:
    """Return a file's lines, but refuse the file if there are none."""
    if not lines:
        raise FormatError(
            str(path), 1, "no_items", "this file has no items. Add some, or remove it."
        )
    return lines


def _json_line(path: Path, number: int, text: str) -> Line:
    why = ""
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        why = f" (column {error.colno}: {error.msg})"
    except (ValueError, RecursionError):
        why = " (it is nested too deeply, or has too long a number)"
    else:
        if isinstance(fields, dict):
            return Line(path, number, fields)
    detail = f"each line must hold one JSON object, not {text.strip()[:40]!r}{why}"
    raise FormatError(str(path), number, "not_json", detail)
