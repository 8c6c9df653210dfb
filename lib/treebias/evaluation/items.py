"""This reads the official files of the BabyLM tasks in which a model ranks some texts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from treebias.evaluation.rows import Line, read_jsonl, read_line_pairs

ZORRO = "zorro"


@dataclass(frozen=True)
class Item:
    """Each candidate is a context and the part after it that is scored. The first is the answer."""

    candidates: tuple[tuple[str, str], ...]
    group: str
    line: Line
    part: str = ""  # groups are averaged within their part, and then the parts
    ratio: float = 0.0  # in WUG, the share of people who chose the first
    phenomenon: str = ""  # what several groups test, such as BLiMP's island effects

    @property
    def content(self) -> object:
        """This is all that bears on a score, and so enters the digest of a task."""
        return self.candidates, self.group, self.part, self.ratio

    @property
    def texts(self) -> list[str]:
        return [context + scored for context, scored in self.candidates]


def is_wug(task: str) -> bool:
    """Tell whether a task is a wug test, in which made-up words are inflected."""
    return task.startswith("wug")


def items_per_unit(task: str) -> int:
    """Count the items in a row that belong together. In EWoK, each is followed by its swap."""
    return 2 if task == "ewok_filtered" else 1


def read_items(task: str, files: Sequence[Path]) -> list[Item]:
    """Read an item from each line of the files, or in Zorro from every two lines."""
    read_lines = read_line_pairs if task == ZORRO else read_jsonl
    items = [READERS[task](line) for file in files for line in read_lines(file)]
    for item in items:
        if len(item.candidates) < 2 or not all(scored.strip() for _, scored in item.candidates):
            detail = "an item needs at least two texts to compare, and none of them may be empty"
            raise item.line.fault("wrong_value", detail)
    return items


def _file_stem(line: Line) -> str:
    return line.file.name.partition(".")[0]


def _minimal_pair(line: Line) -> Item:
    candidates = (("", line.text("sentence_good")), ("", line.text("sentence_bad")))
    is_blimp = "field" in line.fields and "UID" in line.fields  # where a UID names a paradigm
    group = line.text("UID") if is_blimp else _file_stem(line)
    return Item(candidates, group, line, phenomenon=_blimp_phenomenon(line))


def _blimp_phenomenon(line: Line) -> str:
    term = str(line.fields.get("linguistics_term") or "")
    # BLiMP's files give two paradigms a term of their own, which its published results do not.
    return "argument_structure" if term == "s-selection" else term


def _zorro(line: Line) -> Item:
    pair = _minimal_pair(line)
    phenomenon, _, _ = pair.group.rpartition("-")  # a file is named `phenomenon-paradigm`
    return replace(pair, phenomenon=phenomenon)


def _ewok(line: Line) -> Item:
    context = line.text("Context1")
    candidates = tuple((context, f" {line.text(name)}") for name in ("Target1", "Target2"))
    return Item(candidates, line.text("Domain"), line)


def _entity_tracking(line: Line) -> Item:
    prefix = line.text("input_prefix")
    candidates = tuple((prefix, option) for option in line.texts("options"))
    part = _file_stem(line)
    return Item(candidates, f"{part}_{line.whole('numops')}_ops", line, part=part, phenomenon=part)


def _wug(line: Line) -> Item:
    candidates = tuple(("", text) for text in line.text("sentences").split("\t"))
    # The protocol `may` needs no ratio, so a missing one is refused only when it is used.
    ratio = line.real("ratio") if "ratio" in line.fields else math.nan
    return Item(candidates, _file_stem(line), line, ratio=ratio)


def _comps(line: Line) -> Item:
    phrase = line.text("property_phrase")
    prefixes = (line.text("prefix_acceptable"), line.text("prefix_unacceptable"))
    candidates = tuple((f"{prefix} ", phrase) for prefix in prefixes)
    group = _file_stem(line).removeprefix("comps_").replace("-", "_")
    return Item(candidates, group, line)


READERS: dict[str, Callable[[Line], Item]] = {
    "blimp": _minimal_pair,
    "blimp_filtered": _minimal_pair,
    "supplement_filtered": _minimal_pair,
    "ewok_filtered": _ewok,
    "entity_tracking": _entity_tracking,
    "wug_adj_nominalization": _wug,
    "wug_past_tense": _wug,
    "comps": _comps,
    ZORRO: _zorro,
}
