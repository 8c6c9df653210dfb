"""Which factor a gap comes from: the parser, the feature or the language model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from treebias.branching import chance, user_functions
from treebias.branching.audit.sample import Sample
from treebias.branching.audit.scores import Scores
from treebias.branching.gold import Gold
from treebias.branching.user_functions import Function, Own
from treebias.core.brackets import Brackets, Floats, Rows, Span
from treebias.core.errors import InputError
from treebias.core.extraction import Chance
from treebias.core.parsers import PARSERS, Parser, as_numbers
from treebias.core.sampling import random_for
from treebias.core.scoring import Gap, Scoring

Trees = tuple[Iterable[Brackets], Iterable[Brackets]]  # for L and for L′, a set for each seed
# From a fair parser, to the models' scores with the audited parser and with that one.
Through = Callable[[Parser], Sequence[Scores]]

MODEL, MODEL_OR_FEATURE = "language model", "language model or its feature"

_HIDDEN = "Behind a biased feature, the language model's share cannot be told."


def score(
    sample: Sample, scoring: Scoring, trees: Callable[[Gold], Trees], reads: bool = False
) -> Scores:
    scores = Scores(scoring, reads)
    for gold in sample.parts:
        scores.add(gold, *trees(gold))
    return scores


def fit_together(
    gold: Gold,
    models: Sequence[Own],
    feature: Function | None,
    weights: str | None,
    width: int,
    parser: Function | None,
    takes: str | None,
) -> tuple[str, Chance]:
    """The pipeline's name, and its feature and parser, each made to take what it is given."""
    names, found, gives = [first.name for first in models[:1]], None, None
    if models and feature is None:
        gives = next(
            models[0].on_sentences(gold, lambda r, words: user_functions.kind_of(r, len(words)))
        )
    elif models:
        seen = next(models[0].on_sentences(gold, lambda r, _: as_numbers(r, "its result")))
        width = seen.shape[-1] if seen.ndim else width
    if feature is not None:
        found, name, gives = user_functions.find_feature(feature, weights, width)
        names.append(name)
    chosen = (
        fair_parser(takes or gives)
        if parser is None
        else user_functions.find_parser(parser, takes, gives)
    )
    check_fit(chosen, gives)
    source = "" if models else f" on random {weights or chosen.takes}"
    return " + ".join([*names, chosen.name]) + source, Chance(chosen, found)


def check_fit(parser: Parser, gives: str | None) -> None:
    if gives and parser.takes.replace("full-attention", "matrix") != gives:
        raise InputError(f"{parser.name} takes {parser.takes}, and would be given {gives}")


def examine(
    sample: Sample,
    way: Chance,
    scoring: Scoring,
    seeds: int,
    mirrored: bool,
    models: Through | None,
    share: str,
) -> tuple[Scores, dict[str, Gap], list[str]]:
    """The scores of the whole; the gap of each factor, with the others made fair; and remarks.

    Factors are measured on mirrored draws, where a fair one has no gap, not even by chance. A gap
    that the `models` leave behind a fair parser is put down to `share`.
    """
    parser, feature = way.parser, way.feature

    def drawn(way: Chance, mirrored: bool = True) -> Scores:
        def trees(gold: Gold) -> Trees:
            lengths, part = gold.brackets.lengths, gold.before
            return way.original(lengths, seeds, part), way.reversed(lengths, seeds, mirrored, part)

        return score(sample, scoring, trees)

    whole = drawn(Chance(parser))
    is_symmetric, remark = check_symmetry(parser)
    alone, remarks = {"parser": whole.gap}, [remark]
    is_fair = is_symmetric and not alone["parser"].excludes_zero
    fair = parser if is_fair else fair_parser(parser.takes)

    if feature:
        made_fair = drawn(Chance(fair, feature))
        alone["feature"] = made_fair.gap
        if not models:
            whole = made_fair if is_fair else drawn(way)
    if models:
        whole, made_fair = models(fair)
        if feature and alone["feature"].excludes_zero:
            remarks.append(_HIDDEN)
        else:
            alone[share] = made_fair.gap
    # Random scores never tie, so a parser's way with ties shows only in the whole.
    is_explained = any(share.excludes_zero for share in alone.values())
    if not is_symmetric and not is_explained and whole.gap.excludes_zero:
        alone["parser"] = whole.gap
    if not mirrored and not models:
        whole = drawn(way, mirrored=False)
    return whole, alone, remarks


def through_functions(
    sample: Sample, models: Sequence[Own], way: Chance, scoring: Scoring, fair: Parser
) -> list[Scores]:
    both = [Scores(scoring, reads=True) for _ in range(2)]
    for gold in sample.parts:
        on_l = _through(models[0], gold, way, fair, 1)
        on_reversed = _through(models[1], gold.reversed, way, fair, -1)
        for scores, first, second in zip(both, on_l, on_reversed, strict=True):
            scores.add(gold, [first], [second])
    return both


def _through(model: Own, gold: Gold, way: Chance, fair: Parser, step: int) -> list[Brackets]:
    """The trees of the parser and of the `fair` one. A `step` of -1 mirrors the draws for ties."""

    def scores(result: Any, words: Sequence[str]) -> Floats:
        if not (feature := way.feature):
            return user_functions.as_kind(result, way.parser.takes, len(words))[None]
        weights = user_functions.as_kind(result, feature.activations, len(words), feature.width)
        if feature.activations.endswith("attention") and weights.min() < 0:
            raise InputError("attention cannot be negative; give it after the softmax")
        return as_numbers(feature.scores(weights[None]), "the feature's result")

    trees: tuple[list[set[Span]], list[set[Span]]] = [], []
    for number, values in enumerate(model.on_sentences(gold, scores)):
        for parser, found in zip((way.parser, fair), trees, strict=True):
            rng = random_for(0, "ties", gold.before + number)
            draws = parser.draws(1, len(gold.words[number]), rng)
            found.extend(parser.trees(values, draws[:, ::step]))
    return [Brackets.of(found, gold.brackets.lengths) for found in trees]


def fair_parser(takes: str | None) -> Parser:
    names = {"distances": "dist", "matrix": "symmetric-mart", "full-attention": "attnspan"}
    if takes in names:
        return PARSERS[names[takes]]

    def decode(scores: Floats, draws: Floats) -> Rows:
        return PARSERS["dist"].decode(scores[:, :-1] + scores[:, 1:], draws)

    return replace(PARSERS["dist"], name="DIST on neighbours' sums", takes="scores", decode=decode)


def check_symmetry(parser: Parser) -> tuple[bool, str]:
    """Whether nothing was found against it, and what was found."""
    if chance.is_random(parser):
        return True, "The parser draws random numbers, so the mirror check cannot judge it."
    if asymmetry := chance.find_asymmetry(parser):
        return False, (
            f"The parser fails the mirror check: for some input of {asymmetry.words} words, the "
            "mirror image does not get the mirrored tree."
        )
    passes = f"The parser passes the mirror check, on inputs of up to {chance.LONGEST} words."
    if chance.favours_a_side_in_ties(parser):
        ties = "But it breaks ties always to one side, a bias wherever scores tie."
        return False, f"{passes}\n{ties}"
    return True, passes


def reading(gap: Gap, biased: dict[str, Gap], has_parts: bool) -> str:
    """A gap says which language a method suits, and only the language says which side that is."""
    better = "the original language" if gap.gap > 0 else "the reversed language"
    if biased:
        shares = (f"the {name} ({alone.gap:+.2f} alone)" for name, alone in biased.items())
        whole = f"It does better on {better}." if gap.excludes_zero else "The whole shows no gap."
        return f"{whole} There is a bias in {' and in '.join(shares)}."
    if not gap.excludes_zero:
        return "No gap can be told from zero."
    if not has_parts:
        return f"It does better on {better}."
    return f"It did better on {better}, but no factor shows a bias alone, so that may be chance."
