"""Answer Ju et al.'s question from the studies of our own notebooks."""

from collections.abc import Iterator, Mapping, Sequence

from treebias.engine.study.claims import OPEN
from treebias.notebook.lesson import Page
from treebias.presets.scales import SCALES
from treebias.pretraining.arms import NO_PRETRAINING, PRETRAINED_ON
from treebias.pretraining.control_shapes import POSITIVE_CONTROL
from treebias.run.notebooks import Notebook
from treebias.run.opening import Answer, Row
from treebias.run.pretraining_findings import (
    NO_GAIN,
    against_no_pretraining,
    arms_with,
    basis_of,
    findings,
    headline_of,
    limits_of,
    perplexity_panel,
    studies_in,
    the_arms,
)

_QUESTION = "Does pretraining on bare syntactic structure help a model learn English?"
_METHOD = (
    "Each model is pretrained on a language that has no words, and then finetuned on English. "
    "We call each such language an arm, and compare it with no pretraining."
)
_ATTENTION_ALONE = (
    "In one experiment, we keep only the pretrained attention. We chose that method after trials "
    "on the same test text, which may flatter it."
)
_ALL_WEIGHTS = "In the other experiment, we keep all the pretrained weights, as the paper does."
_BEST_BASELINE = (
    "The first plot compares with the better of two models without pretraining. The tables below "
    "have the other one too, against which a gain may be less clear."
)
_NO_CONTROL = (
    "A positive control is pretraining that ought to help. No such control has shown a gain in "
    "the experiment that keeps all the weights. That experiment shows how its models did, but it "
    "cannot rule out a gain. So the tables below call these comparisons untested."
)
_NOT_ONLY_SYNTAX = (
    f"The arm “{POSITIVE_CONTROL}” has no trees, and it helps too. "
    "So a gain need not come from syntax."
)
_RANDOM = "random"
_ABOUT_ARMS = PRETRAINED_ON | {POSITIVE_CONTROL: "the positive control, with no trees"}


def papers_answer(pages: Mapping[Notebook, Page]) -> Answer | None:
    """Answer from the largest models in the report.

    If those keep only their attention, the largest that keep all their weights are shown too.
    """
    studies = {
        notebook: against_no_pretraining(rows)
        for notebook, rows in studies_in(pages, are_users=False).items()
    }
    if not studies:
        return None
    shown = _studies_to_show(studies)

    reasons, panels = [_METHOD], []
    for notebook, rows in shown.items():
        panel = perplexity_panel(notebook, rows, _ABOUT_ARMS)
        sentences = list(findings(rows))
        if _is_attention_alone(rows):
            sentences.insert(0, _ATTENTION_ALONE)
            panel = panel._replace(title=f"Attention alone is carried over. {panel.title}")
        elif len(shown) > 1:
            sentences.insert(0, _ALL_WEIGHTS)
            panel = panel._replace(title=f"All weights are carried over. {panel.title}")
        reasons.append(" ".join(sentences))
        panels.append(panel)

    shown_rows = list(shown.values())
    last_claims = pages[list(shown)[-1]].shared.get("claims", [])
    limits = list(_limits_on_trees(shown_rows, last_claims))
    scale_count = len({rows[0]["scale"] for rows in studies.values()})
    basis = _basis_of_plots(shown_rows, has_smaller_models=scale_count > len(shown))
    return Answer(_QUESTION, _headline_on_trees(shown_rows[0]), reasons, panels, limits, basis)


def _studies_to_show(studies: Mapping[Notebook, list[Row]]) -> dict[Notebook, list[Row]]:
    by_size = sorted(studies, key=lambda book: -list(SCALES).index(studies[book][0]["scale"]))
    shown = by_size[:1]
    if _is_attention_alone(studies[shown[0]]):
        shown += [book for book in by_size if not _is_attention_alone(studies[book])][:1]
    return {notebook: studies[notebook] for notebook in shown}


def _headline_on_trees(rows: Sequence[Row]) -> str:
    structured = _structured(rows)
    headline = headline_of(structured)
    if _is_attention_alone(structured) and arms_with(structured, "holds"):
        return f"{headline.removesuffix('.')}, if we keep only its attention."
    if headline == NO_GAIN:  # the positive control may still show one
        return "We see no clear gain from trees."
    return headline


def _limits_on_trees(shown: Sequence[Sequence[Row]], last_claims: Sequence[Row]) -> Iterator[str]:
    """Say what the shown studies leave open. The claims are those of the last study's notebook."""
    largest, last = shown[0], shown[-1]
    trees_help = arms_with(_structured(largest), "holds")
    if trees_help and POSITIVE_CONTROL in arms_with(largest, "holds"):
        yield _NOT_ONLY_SYNTAX
    yield from _against_random(_structured(last), last_claims)
    yield from limits_of(_structured(largest))
    if largest[0]["against"] != NO_PRETRAINING:
        yield _BEST_BASELINE
    if len(shown) > 1 and any(row["control"] for row in last):
        yield _NO_CONTROL


def _basis_of_plots(shown: Sequence[Sequence[Row]], has_smaller_models: bool) -> str:
    subjects = ["The first plot", "The second"] if len(shown) > 1 else ["The plot"]
    sentences = list(map(basis_of, shown, subjects))
    if has_smaller_models:
        sentences.append("The verdicts on our smaller models are further down.")
    paper = SCALES["paper"]
    sentences.append(f"The paper's models have {paper.layers} layers of width {paper.width}.")
    return " ".join(sentences)


def _against_random(rows: Sequence[Row], claims: Sequence[Row]) -> Iterator[str]:
    """Say which arms beat the paper's own baseline, if that counts as a finding."""
    settled = [
        claim["claim"] for claim in claims if (claim["verdict"], claim["gate"]) == ("holds", OPEN)
    ]
    winners = [
        row["condition"]
        for row in rows
        if any(text.startswith(f"{row['condition']} beats random in perp") for text in settled)
    ]
    if winners:
        yield (
            "Ju et al. compare structure only with pretraining on random tokens. Like them, we "
            f"find that this baseline ends with a higher perplexity than {the_arms(winners)}."
        )


def _structured(rows: Sequence[Row]) -> list[Row]:
    """Leave out the two arms whose languages have no syntactic structure."""
    return [row for row in rows if row["condition"] not in (_RANDOM, POSITIVE_CONTROL)]


def _is_attention_alone(rows: Sequence[Row]) -> bool:
    return all(row["is_attention_alone"] for row in rows)
