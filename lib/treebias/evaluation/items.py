"""The BabyLM tasks in which a model ranks texts, as read from their official files."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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

    @property
    def content(self) -> object:
        return self.candidates, self.group, self.part, self.ratio

    @property
    def texts(self) -> list[str]:
        return [context + scored for context, scored in self.candidates]


def read_items(task: str, files: Sequence[Path]) -> list[Item]:
    read = read_line_pairs if task == ZORRO else read_jsonl
    items = [READERS[task](line) for file in files for line in read(file)]
    for item in items:
        if len(item.candidates) < 2 or not all(scored.strip() for _, scored in item.candidates):
            raise item.line.fault("wrong_value", "an item needs two candidates or more, none empty")
    return items


def _stem(line: Line) -> str:
    return line.file.name.partition(".")[0]


def _minimal_pair(line: Line) -> Item:
    pair = (("", line.text("sentence_good")), ("", line.text("sentence_bad")))
    return Item(pair, line.text("UID") if {"field", "UID"} <= {*line.fields} else _stem(line), line)


def _ewok(line: Line) -> Item:
    context = line.text("Context1")
    targets = tuple((context, f" {line.text(name)}") for name in ("Target1", "Target2"))
    return Item(targets, line.text("Domain"), line)


def _entity_tracking(line: Line) -> Item:
    prefix, options = line.text("input_prefix"), line.texts("options")
    group = f"{_stem(line)}_{line.whole('numops')}_ops"
    return Item(tuple((prefix, option) for option in options), group, line, part=_stem(line))


def _wug(line: Line) -> Item:
    texts = tuple(("", text) for text in line.text("sentences").split("\t"))
    ratio = line.real("ratio") if "ratio" in line.fields else math.nan  # `may` needs none
    return Item(texts, _stem(line), line, ratio=ratio)


def _comps(line: Line) -> Item:
    phrase, names = line.text("property_phrase"), ("prefix_acceptable", "prefix_unacceptable")
    group = _stem(line).removeprefix("comps_").replace("-", "_")
    return Item(tuple((f"{line.text(name)} ", phrase) for name in names), group, line)


READERS: dict[str, Callable[[Line], Item]] = {
    "blimp": _minimal_pair,
    "blimp_filtered": _minimal_pair,
    "supplement_filtered": _minimal_pair,
    "ewok_filtered": _ewok,
    "entity_tracking": _entity_tracking,
    "wug_adj_nominalization": _wug,
    "wug_past_tense": _wug,
    "comps": _comps,
    ZORRO: _minimal_pair,
}
