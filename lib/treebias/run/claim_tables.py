"""The report's tables of verdicts, in which each claim links to the notebook that has judged it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from treebias.engine.study.claims import CORRECTED, OPEN, OURS
from treebias.notebook.lesson import Page
from treebias.presets.scales import Scale, get_scale
from treebias.run.notebooks import Notebook
from treebias.run.opening import Row, listed, seeds_text, value_text
from treebias.show.tables import plain_reasons

NOT_RUN = "not run"


class ClaimTable(NamedTuple):
    """This holds a paper's claims at one scale, or the further claims of one notebook."""

    about: Scale | Notebook
    rows: list[dict[str, Any]]
    tally: str
    notes: dict[int, str]  # by their numbers, which run through the whole report
    measures: list[str]
    has_corrected: bool


def claim_tables(pages: Mapping[Notebook, Page], run_scale: Scale) -> dict[str, list[ClaimTable]]:
    """Sort the claims into tables, by paper. One tally for two scales would count claims twice."""
    groups: dict[tuple[str, Scale | Notebook], list[Row]] = {}
    for notebook, page in pages.items():
        for claim in page.shared.get("claims", []):
            # A scale's name may be followed by its overrides, as in "laptop (layers=3)".
            name = claim["scale"].partition(" ")[0] or run_scale.name
            scale = run_scale if name == run_scale.name else get_scale(name)
            about = notebook if claim["paper"] == OURS else scale
            text = claim["claim"].removesuffix(f", at {name}")
            row = claim | {"claim": text, "notebook": notebook}
            groups.setdefault((claim["paper"], about), []).append(row)

    tables: dict[str, list[ClaimTable]] = {}
    note_numbers: dict[str, int] = {}
    # The report has the papers' claims first, and its notes are numbered in that order.
    for paper, about in sorted(groups, key=lambda key: (key[0] == OURS, key[0])):
        claims = groups[paper, about]
        notes = {}
        for note in filter(None, (claim["note"] for claim in claims)):
            notes[note_numbers.setdefault(note, len(note_numbers) + 1)] = note
        table = ClaimTable(
            about,
            [_shown(claim, note_numbers.get(claim["note"])) for claim in claims],
            tally(claims),
            dict(sorted(notes.items())),
            list(dict.fromkeys(filter(None, (claim["measure"] for claim in claims)))),
            any(claim["interval"] == CORRECTED for claim in claims),
        )
        tables.setdefault(paper, []).append(table)
    return tables


def tally(claims: Sequence[Row]) -> str:
    """Count the verdicts in a sentence, as in "Of 4 claims, 3 hold and 1 is undecided"."""
    counts = Counter("untested" if why_untested(claim) else claim["verdict"] for claim in claims)
    parts = [f"{count} {_predicate(verdict, count)}" for verdict, count in counts.most_common()]
    if len(claims) == 1:
        return f"The one claim {parts[0].removeprefix('1 ')}"
    return f"Of {len(claims)} claims, {listed(parts)}"


def why_untested(claim: Row) -> str:
    """Say in a sentence why a claim's verdict is no finding, or give nothing if it is one."""
    if claim["gate"] in (OPEN, NOT_RUN):
        return ""
    return f"Untested, because {plain_reasons(claim['gate'])}."


def claim_unit(claim: Row) -> str:
    return "%" if claim["measure"].endswith("%") else ""


def _predicate(verdict: str, count: int) -> str:
    """Make a verdict agree with the number of claims that have it."""
    first_word, space, rest = verdict.partition(" ")
    if first_word in ("holds", "depends"):
        return verdict if count == 1 else f"{first_word.removesuffix('s')}{space}{rest}"
    if verdict == NOT_RUN:
        return "was not run" if count == 1 else "were not run"
    return f"is {verdict}" if count == 1 else f"are {verdict}"


def _shown(claim: Row, note_number: int | None) -> dict[str, Any]:
    return dict(claim) | {
        "value": value_text(claim, claim_unit(claim)),
        "basis": seeds_text(claim["seeds"], claim["source"]),
        "why_untested": why_untested(claim),
        "note_number": note_number,
    }
