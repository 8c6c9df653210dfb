"""This reads a user's minimal pairs, from JSON lines or from a table that a spreadsheet saved."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError, unknown_name
from treebias.core.sampling import evenly
from treebias.data.trees.strays import last_suffix, note_skipped, strays_among
from treebias.engine.lines import walk
from treebias.engine.values import Name, check
from treebias.evaluation.items import Item
from treebias.evaluation.rows import Line, not_empty, read_jsonl
from treebias.evaluation.spreadsheets import plain_name, read_table
from treebias.evaluation.tasks import TaskData

PAIRS = "pairs"  # the task's name

# A file or folder, or a dictionary with that `path` and any of `good`, `bad` and `group`.
PairsSource = str | Path | Mapping[str, Any]
_KEYS = ("path", "good", "bad", "group")

# The first that a file has is taken, since beside longer names `good` might hold a single word.
_USUAL_COLUMNS = [
    ("sentence_good", "sentence_bad"),
    ("good_sentence", "bad_sentence"),
    ("good", "bad"),
    ("grammatical", "ungrammatical"),
    ("acceptable", "unacceptable"),
    ("correct", "incorrect"),
]
_USUAL_GROUPS = ("group", "paradigm", "phenomenon", "category", "uid")
_ADVICE = (
    "Each row needs a good and a bad sentence. Name their columns with --good and --bad or, in "
    'Python and in a run, give pairs as {"path": "my.csv", "good": "sen", "bad": "wrong_sen"}.'
)
# A row of such words is the header of a second file that was joined on. No column is chosen by it.
_HEADER_WORD = re.compile(
    r"(sentence_?)?(good|bad|right|wrong|(un)?grammatical|(un)?acceptable|(in)?correct)"
    r"(_?sen(tence)?)?|sen(tence)?"
)
# Pasted text brings no-break spaces and control codes, which a model finds very unlikely.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\xa0]")
_JSON, _TABLES = (".jsonl", ".json", ".ndjson"), (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers", ".parquet")


@dataclass(frozen=True)
class _Layout:
    """This holds the names of the columns that the user gave. Those not given are empty."""

    good: str = ""
    bad: str = ""
    group: str = ""

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(self.good, self.bad)] if self.good else _USUAL_COLUMNS


def load_pairs(source: PairsSource, sample: int | None = None) -> TaskData:
    """Read the pairs of a file or of a folder's files, and keep at most a `sample` of each file."""
    path, layout = _path_and_layout(source)
    files = _files_in(path) if path.is_dir() else [path]
    folder = path if path.is_dir() else path.parent
    spellings: dict[str, str] = {}
    items, total = [], 0
    for file in files:
        file_name = re.sub(r"\.\w+(\.gz)?$", "", file.relative_to(folder).as_posix())
        pairs = [
            replace(pair, group=_one_spelling(pair, spellings))
            for pair in _read_file(file, file_name, layout)
        ]
        items += evenly(pairs, sample)
        total += len(pairs)
    return TaskData(PAIRS, items, total, len(files), paths=tuple(files))


def absolute_source(source: PairsSource) -> PairsSource:
    """Return the same source with a path that holds in any working folder."""
    path = _path_and_layout(source)[0].absolute()
    return {**source, "path": path} if isinstance(source, Mapping) else path


def _path_and_layout(source: PairsSource) -> tuple[Path, _Layout]:
    """Check what the user gave as `pairs`, and divide it into the path and the columns' names."""
    given = dict(source) if isinstance(source, Mapping) else {"path": source}
    given = {key: value for key, value in given.items() if value is not None}
    for key in given:
        if key not in _KEYS:
            raise unknown_name("key of pairs", key, _KEYS)
    if "path" not in given:
        raise InputError('pairs needs a "path", which names their file or folder')
    path = Path(check("the path of pairs", Name, given.pop("path"))).expanduser()
    layout = _Layout(**{key: check(key, Name, value) for key, value in given.items()})
    if bool(layout.good) != bool(layout.bad):
        raise InputError(
            "Only one column is named. Name both the good and the bad one, or neither."
        )
    if layout.good and plain_name(layout.good) == plain_name(layout.bad):
        raise InputError(
            f"The column {layout.good!r} cannot be both the good and the bad one. Name two columns."
        )
    return path, layout


def _files_in(folder: Path) -> list[Path]:
    """List the files of pairs in a folder and its subfolders."""
    all_files = walk(folder)
    files = {file for file in all_files if last_suffix(file) in (*_JSON, *_TABLES)}
    files -= strays_among(files)
    files = {file for file in files if file.stem.upper() not in ("README", "LICENSE")}
    workbooks = [file for file in all_files if last_suffix(file) in _WORKBOOKS]
    note_skipped(folder, "spreadsheets must be saved as CSV", workbooks)
    if not files:
        raise InputError(
            f"{folder}: this folder holds no .csv, .tsv or .jsonl file. Save your pairs as one."
        )
    return sorted(files)


def _read_file(file: Path, file_name: str, layout: _Layout) -> list[Item]:
    if last_suffix(file) in _JSON:
        lines = read_jsonl(file)
    else:
        lines = read_table(file, layout.choices, _ADVICE)
        lines = not_empty(file, [line for line in lines if not _repeats_header(line, layout)])

    groups = _groups(lines, file_name, layout)
    return [_pair(line, group, layout) for line, group in zip(lines, groups, strict=True)]


def _groups(lines: list[Line], file_name: str, layout: _Layout) -> list[str]:
    """Give each line's group. A real column wins over the special names `file` and `none`."""
    column = layout.group or _usual_group(lines)
    groups = [_value_in(line, column) for line in lines]
    if any(groups):
        return groups
    if plain_name(layout.group) == "none":
        return ["all"] * len(lines)
    if plain_name(layout.group) in ("", "file"):
        return [file_name] * len(lines)
    raise lines[0].fault(
        "missing_field",
        f"no pair has a value in a column {column!r}. Group the pairs by `file`, by `none`, or by "
        f"one of: {_names_in(lines[0])}",
    )


def _usual_group(lines: list[Line]) -> str:
    """Return the first of the usual columns of groups that these lines fill, or else `group`."""
    for column in _USUAL_GROUPS:
        values = [_value_in(line, column) for line in lines]
        # BLiMP's UID names a paradigm, but one that never repeats only numbers the pairs.
        is_numbering = column == "uid" and len(set(values)) == len(values)
        if any(values) and not is_numbering:
            return column
    return "group"


def _pair(line: Line, group: str, layout: _Layout) -> Item:
    columns = _sentence_columns(line, layout)
    good, bad = (line.text(name).strip() for name in columns)
    if not good or not bad:
        detail = "one sentence of this pair is empty. Fill it in, or remove the pair."
        raise line.fault("wrong_value", detail)
    if not group:
        detail = "this pair has no group, though others in its file have one. Give it one too."
        raise line.fault("wrong_value", detail)
    _refuse_invisible_contrast(line, good, bad)
    others = {name: value for name, value in line.fields.items() if name and name not in columns}
    return Item((("", good), ("", bad)), group, replace(line, fields=others))


def _refuse_invisible_contrast(line: Line, good: str, bad: str) -> None:
    """Refuse an invisible character in only one sentence, which would decide the pair."""
    one_sided = set(_INVISIBLE.findall(good)) ^ set(_INVISIBLE.findall(bad))
    is_the_contrast = good.split() == bad.split()
    if one_sided and not is_the_contrast:
        raise line.fault(
            "wrong_value",
            f"only one sentence of this pair has the invisible character {min(one_sided)!r}, "
            "which would decide its score. Type that sentence again, with ordinary spaces.",
        )


def _sentence_columns(line: Line, layout: _Layout) -> tuple[str, str]:
    """Return the names of the good and the bad column, as this line spells them."""
    names = {plain_name(name): name for name in line.fields}
    for good, bad in layout.choices:
        if plain_name(good) in names and plain_name(bad) in names:
            return names[plain_name(good)], names[plain_name(bad)]
    # The message names the choice of which the line has the most.
    good, bad = max(layout.choices, key=lambda choice: len(names.keys() & set(choice)))
    detail = (
        f"this line needs the fields {good!r} and {bad!r}, but has {_names_in(line)}. {_ADVICE}"
    )
    raise line.fault("missing_field", detail)


def _repeats_header(line: Line, layout: _Layout) -> bool:
    """Tell whether a line repeats the header, as happens where files were joined.

    A header that differs from the first is refused, since it may swap the columns.
    """
    header = [plain_name(name) for name in line.fields if name]
    if [plain_name(cell) for name, cell in line.fields.items() if name] == header:
        return True

    def is_name(cell: str) -> bool:
        name = plain_name(cell)
        return name in header or bool(_HEADER_WORD.fullmatch(name))

    sentences = [line.fields[name] for name in _sentence_columns(line, layout)]
    # Beside two real sentences, such words are only labels.
    are_real = all(re.search(r"\W", cell) and not is_name(cell) for cell in sentences)
    if not are_real and sum(is_name(cell) for cell in line.fields.values()) >= 2:
        raise line.fault(
            "not_csv",
            "this is a second header, and it differs from the first, so the pairs below it might "
            "be read backwards. Keep each table in a file of its own, and name their folder.",
        )
    return False


def _one_spelling(pair: Item, spellings: dict[str, str]) -> str:
    """Return the first spelling of the pair's group, since names that print alike are one group."""
    name = unicodedata.normalize("NFC", pair.group)
    roughly = unicodedata.normalize("NFKC", _as_printed(name)).casefold().rstrip(".")
    first = spellings.setdefault(roughly, name)
    if _as_printed(first) != _as_printed(name):
        detail = (
            f"the groups {name!r} and {first!r} are spelt almost alike. If they are one group, "
            "spell them the same, and otherwise give one of them another name."
        )
        raise pair.line.fault("wrong_value", detail)
    return first


def _as_printed(name: str) -> str:
    visible = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return " ".join(visible.split())


def _value_in(line: Line, column: str) -> str:
    for name, value in line.fields.items():
        if plain_name(name) == plain_name(column) and value is not None:
            return str(value).strip()
    return ""


def _names_in(line: Line) -> str:
    return ", ".join(name for name in line.fields if name)
