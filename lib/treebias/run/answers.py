"""A report opens on the user's own results, and then on the two papers' questions."""

import re
from collections.abc import Iterator, Mapping

from treebias.engine.study.claims import OPEN
from treebias.engine.values import joined
from treebias.notebook.lesson import Page, file_prefix
from treebias.run.claim_tables import NOT_RUN, claim_unit, tally, why_untested
from treebias.run.notebooks import Notebook
from treebias.run.opening import Answer, Bar, Panel, Row, bar_of, seeds_text
from treebias.run.papers_answer import papers_answer
from treebias.run.users_answer import users_answer

_OUR_NOTEBOOKS = ("00_", "pretraining/", "branching/", "beyond/")
_QUESTION = "Do trees that are extracted from language models have a branching bias?"
_METHOD = (
    "Following Li et al., we score a method's trees on a language, and again on the same language "
    "read backwards. The difference in F1 is the method's gap, and an unbiased method has none."
)
_BASIS = "The verdicts below give the size of our models, and the published gaps."
# The paper looks for bias in each of a method's three parts. These are the titles, by notebook.
_PARTS = {
    "branching_3.3a": "The gap of each parsing algorithm, when it is given random scores",
    "branching_3.3b": "The gap of each kind of feature, when it is made from random numbers",
    "branching_3.3c": "The gap of each language model that we trained",
}
_WHOLE_METHODS = {"branching_3.2": "The gap of each model with each parsing algorithm"}
# "German leans left" is about a language, and not about a method.
_CLAIM_ON_BIAS = re.compile(r"(?!German)(.+) (leans \w+|has no bias)(, in .+)?")
_BIASED, _UNBIASED = "biased", "unbiased"


def answers(pages: Mapping[Notebook, Page]) -> list[Answer]:
    """Give the answers that these notebooks support. A partial run may have few, or none."""
    found = [users_answer(pages), *_users_claims(pages), papers_answer(pages), _on_bias(pages)]
    return list(filter(None, found))


def _users_claims(pages: Mapping[Notebook, Page]) -> Iterator[Answer]:
    """Yield the claims of each notebook that the user has written, with their verdicts."""
    for notebook, page in pages.items():
        claims = [row for row in page.shared.get("claims", []) if row["verdict"] != NOT_RUN]
        if notebook.name.startswith(_OUR_NOTEBOOKS) or "opening" in page.shared or not claims:
            continue
        bars_by_measure: dict[str, list[Bar]] = {}
        for row in claims:
            reading = row["verdict"] if row["gate"] == OPEN else "untested"
            about = seeds_text(row["seeds"], row["source"])
            bar = bar_of(row, row["claim"], reading, about, claim_unit(row))
            bars_by_measure.setdefault(row["measure"], []).append(bar)
        panels = [
            Panel(f"Measured as {measure}" if measure else "Results", notebook, measure, bars)
            for measure, bars in bars_by_measure.items()
        ]
        limits = list(dict.fromkeys(filter(None, map(why_untested, claims))))
        question = f"Your claims in “{notebook.title}”"
        yield Answer(question, f"{tally(claims)}.", [], panels, limits, is_users=True)


def _on_bias(pages: Mapping[Notebook, Page]) -> Answer | None:
    """Answer Li et al.'s question from the parts of a method, or else from whole methods."""
    panels = _gap_panels(pages, _PARTS) or _gap_panels(pages, _WHOLE_METHODS)
    if not panels:
        return None
    bars = [bar for panel in panels for bar in panel.bars]
    biased = [bar for bar in bars if bar.reading == _BIASED]
    reasons = [_METHOD]
    if biased:
        headline = "Some methods do."
        worst = max(biased, key=lambda bar: abs(bar.interval.mean))
        reasons.append(
            f"In the plots below, the largest clear bias is that of {worst.label}, with a gap of "
            f"{worst.interval.mean:+.2f} points. Such a method can score well just because its "
            "trees branch the same way as the language does."
        )
    elif all(bar.reading == _UNBIASED for bar in bars):
        headline = "These methods do not."
    else:
        headline = "This run cannot tell."

    limits = [
        "A method that we call biased has an interval that excludes zero. On English, a gap above "
        "zero is a bias towards right-branching trees."
    ]
    if any(bar.reading == _UNBIASED for bar in bars):
        limits.append(
            "We call a method unbiased if its whole interval lies within 1 point of zero."
        )
    if any(bar.reading == "untested" for bar in bars):
        limits.append("A model is untested if it had not learned enough of the language.")
    return Answer(_QUESTION, headline, reasons, panels, [" ".join(limits)], _BASIS)


def _gap_panels(pages: Mapping[Notebook, Page], titles: Mapping[str, str]) -> list[Panel]:
    panels = []
    for notebook, page in pages.items():
        title = titles.get(file_prefix(notebook.name))
        bars = [bar for row in page.shared.get("claims", []) if (bar := _gap_bar(row))]
        if title and bars:
            panels.append(Panel(title, notebook, "gap", bars))
    return panels


def _gap_bar(claim: Row) -> Bar | None:
    """Make a bar of a claim on a method's bias. Any other claim gives none."""
    match = _CLAIM_ON_BIAS.fullmatch(claim["claim"])
    if not match or claim["verdict"] == NOT_RUN:
        return None
    method, claimed, language = match.groups("")
    if claim["gate"] != OPEN:
        reading = "untested"
    elif claim["verdict"] == "undecided":
        reading = "undecided"
    elif (claimed, claim["verdict"]) == ("has no bias", "holds"):
        reading = _UNBIASED
    elif (claimed, claim["verdict"]) == ("leans little", "holds"):
        reading = "a small gap at most"
    else:  # a bias to one side is a bias, even if the paper claims it for the other side
        reading = _BIASED
    about = joined(language.removeprefix(", "), seeds_text(claim["seeds"], claim["source"]))
    return bar_of(claim, method, reading, about)
