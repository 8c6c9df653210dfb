"""The audit: a way of getting trees on a language and on its reversal, and each factor's share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treebias import limits
from treebias.branching import chance, own
from treebias.branching.brackets import Brackets, Floats, Span
from treebias.branching.chance import Chance
from treebias.branching.features import RANDOM_WIDTH
from treebias.branching.gold import FEWEST, Gold
from treebias.branching.own import Function, Own
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.branching.predictions import export, read_predicted
from treebias.branching.sample import Sample, Scores
from treebias.branching.scoring import Gap, Scoring
from treebias.corpora.treebanks import TreebankSource, has_test_part
from treebias.errors import InputError
from treebias.jobs.seeds import random_for
from treebias.values import whole_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Trees = tuple[Iterable[Brackets], Iterable[Brackets]]  # for L and for L′, a set for each seed

_HIDDEN = "Behind a biased feature, the language model's share cannot be told."
_TOO_FEW = f"The sentences are too few to judge: it takes {FEWEST} unlike ones of 3 words or more."
_WHOLE = (
    "Which factor a gap comes from cannot be told from trees alone. To find out, audit the parser, "
    "the feature and the model as parts."
)


@dataclass(frozen=True, repr=False)
class Audit:
    """F1 on L and on L′, their gap with its 95% interval, and what it comes from."""

    original: float
    reversed: float
    gap: float
    interval: tuple[float, float] | None  # None if the sentences are too few
    sentences: int
    part: str  # of the treebank, in words
    protocol: str  # how brackets were counted, in words
    factors: tuple[str, ...] | None  # those that are biased; None if that cannot be told
    explanation: str
    _name: str
    _scores: Scores = field(compare=False)
    _alone: dict[str, Gap]  # of each factor that was measured

    def __repr__(self) -> str:
        numbers = f"L {self.original:.2f}, L′ {self.reversed:.2f}, gap {self.gap:+z.2f}"
        if self.interval:
            numbers += " (95% interval {:+z.2f} to {:+z.2f})".format(*self.interval)
        elif math.isnan(self.gap):
            numbers = "There is no F1, as this protocol counts no bracket here."
        title = f"{self._name}, on {self.sentences:,} sentences ({self.part}); {self.protocol}"
        return f"{title}\n{numbers}\n{self.explanation}"

    def as_dict(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {name: None if value != value else value for name, value in public.items()}  # NaN

    def recall(self) -> "pd.DataFrame":
        """label, brackets, original, reversed: the percentage of each label's spans found."""
        import pandas as pd

        table = pd.DataFrame(self._scores.found, columns=["brackets", "original", "reversed"])
        table[["original", "reversed"]] = 100 * table.iloc[:, 1:].div(table.brackets, axis=0)
        table = table.sort_index().sort_values("brackets", ascending=False, kind="stable")
        return table.reset_index(names="label")

    def plot(self) -> "Figure":
        """The gap of the whole, below that of each factor alone."""
        if math.isnan(self.gap):
            raise InputError("there is no F1 to plot, as this protocol counts no bracket here")
        import pandas as pd
        from matplotlib import rc_context

        from treebias.branching.figures import plot_gaps

        stages = {f"{name} alone": gap for name, gap in self._alone.items()}
        gaps = stages if len(stages) > 1 else {}
        gaps[self._name] = self._scores.gap
        with rc_context():  # the caller's own plots keep their style
            figure = plot_gaps(pd.DataFrame(list(gaps.values())).assign(name=list(gaps)))
            figure.supxlabel(f"{self.sentences:,} sentences; {self.protocol}", fontsize="small")
            figure.draw_without_rendering()  # ticks take their style when first drawn
        return figure


def audit(
    treebank: TreebankSource = "ptb-sample",
    *,
    parser: Function | None = None,
    takes: str | None = None,
    feature: Function | None = None,
    weights: str | None = None,
    width: int = RANDOM_WIDTH,
    model: Function | Sequence[Function] | None = None,
    extractor: Function | Sequence[Function] | None = None,
    predicted: Sequence[str | Path] | None = None,
    seeds: int = 10,
    mirrored: bool = False,
    protocol: str = "evalb",
    level: str = "corpus",
    keep_punctuation: bool = False,
    punctuation: Iterable[str] | None = None,
    split: str | None = None,
) -> Audit:
    """The branching gap of a pipeline's parts, of a whole `extractor`, or of `predicted` trees.

    The parts are `model(words)`, `feature(weights)` and `parser(scores)`. Random numbers stand in
    for whatever comes before the first one given. `docs/audit.md` describes each argument.
    """
    scoring = Scoring(protocol, level)
    has_parts = any(part is not None for part in (parser, feature, model))
    if has_parts + (extractor is not None) + (predicted is not None) != 1:
        raise InputError(
            "audit one thing: a parser, feature or model (or several of those as one pipeline), "
            "or an extractor, or predicted trees"
        )
    seeds = whole_number("seeds", seeds, most=limits.SEEDS)
    width = whole_number("width", width, most=limits.WIDTH)
    if weights and feature is None:
        raise InputError("weights are what a feature reads, so name a feature too")
    may_be_trained = model is not None or extractor is not None
    if split is None and may_be_trained and has_test_part(treebank):
        split = "test"
    needs_words = may_be_trained or predicted is not None
    sample = Sample(treebank, split, keep_punctuation, punctuation, needs_words)

    alone: dict[str, Gap] = {}
    if has_parts:
        models = Own.pair("model", model) if model is not None else []
        first = next(iter(sample.parts))
        name, way = _fit_together(first, models, feature, weights, width, parser, takes)
        scores, alone, remarks = _examine(sample, models, way, scoring, seeds, mirrored)
    elif extractor is not None:
        pair = Own.pair("extractor", extractor)
        scores = _score(sample, scoring, partial(_extracted, pair))
        name, remarks = pair[0].name, [_WHOLE, *_untrained(pair)]
    else:
        scores = _score(sample, scoring, _of_files(sample, predicted))
        name, remarks = "predicted trees", [_WHOLE]
    gap, is_judged = scores.gap, not math.isnan(scores.gap.low)
    biased = {factor: share for factor, share in alone.items() if share.excludes_zero}
    remarks.insert(0, _reading(gap, biased, has_parts) if is_judged else _TOO_FEW)
    if sample.derived:
        remarks.append("The gold phrases were derived from dependency subtrees.")
    if sample.withheld:
        remarks.append(f"Sentences left out, as their words are withheld: {sample.withheld:,}.")
    title = scoring.title(keep_punctuation)
    if not keep_punctuation:
        title += f" (tags: {' '.join(sorted(sample.tags)) or 'none found'})"
    numbers = (*gap[:3], gap[3:] if is_judged else None, scores.sentences, sample.part)
    factors = tuple(biased) if has_parts and is_judged else None
    return Audit(*numbers, title, factors, "\n".join(remarks), name, scores, alone)


def export_sentences(treebank: TreebankSource, folder: Path, **choice: Any) -> list[Path]:
    """Write the sentences whose trees `audit` expects as `predicted`, given the same `choice`."""
    return export(Sample(treebank, **choice, needs_words=True), folder)


def _score(sample: Sample, scoring: Scoring, trees: Callable[[Gold], Trees]) -> Scores:
    scores = Scores(scoring, sample.can_judge)
    for gold in sample.parts:
        scores.add(gold, *trees(gold))
    return scores


def _extracted(pair: Sequence[Own], gold: Gold) -> Trees:
    return [own.extracted_trees(pair[0], gold)], [own.extracted_trees(pair[1], gold.reversed)]


def _fit_together(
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
        gives = next(models[0].on_sentences(gold, lambda r, words: own.kind_of(r, len(words))))
    elif models:
        seen = next(models[0].on_sentences(gold, lambda r, _: as_numbers(r, "its result")))
        width = seen.shape[-1] if seen.ndim else width
    if feature is not None:
        found, name, gives = own.find_feature(feature, weights, width)
        names.append(name)
    chosen = _fair(takes or gives) if parser is None else own.find_parser(parser, takes, gives)
    if gives and chosen.takes.replace("full-attention", "matrix") != gives:
        raise InputError(f"{chosen.name} takes {chosen.takes}, and would be given {gives}")
    source = "" if models else f" on random {weights or chosen.takes}"
    return " + ".join([*names, chosen.name]) + source, Chance(chosen, found)


def _examine(
    sample: Sample, models: Sequence[Own], way: Chance, scoring: Scoring, seeds: int, mirrored: bool
) -> tuple[Scores, dict[str, Gap], list[str]]:
    """The scores of the whole; the gap of each factor, with the others made fair; and remarks.

    Factors are measured on mirrored draws, where a fair one has no gap, not even by chance.
    """
    parser, feature = way.parser, way.feature

    def drawn(way: Chance, mirrored: bool = True) -> Scores:
        def trees(gold: Gold) -> Trees:
            lengths, part = gold.brackets.lengths, gold.before
            return way.original(lengths, seeds, part), way.reversed(lengths, seeds, mirrored, part)

        return _score(sample, scoring, trees)

    whole = drawn(Chance(parser))
    is_symmetric, remark = _check_symmetry(parser)
    alone, remarks = {"parser": whole.gap}, [remark]
    is_fair = is_symmetric and not alone["parser"].excludes_zero
    fair = parser if is_fair else _fair(parser.takes)

    if feature:
        made_fair = drawn(Chance(fair, feature))
        alone["feature"] = made_fair.gap
        if not models:
            whole = made_fair if is_fair else drawn(way)
    if models:
        whole, made_fair = (Scores(scoring, sample.can_judge) for _ in range(2))
        for gold in sample.parts:
            on_l, fair_on_l = _through(models[0], gold, way, fair, 1)
            on_reversed, fair_on_reversed = _through(models[1], gold.reversed, way, fair, -1)
            whole.add(gold, [on_l], [on_reversed])
            made_fair.add(gold, [fair_on_l], [fair_on_reversed])
        if feature and alone["feature"].excludes_zero:
            remarks.append(_HIDDEN)
        else:
            alone["language model" if feature else "language model or its feature"] = made_fair.gap
    # Random scores never tie, so a parser's way with ties shows only in the whole.
    is_explained = any(share.excludes_zero for share in alone.values())
    if not is_symmetric and not is_explained and whole.gap.excludes_zero:
        alone["parser"] = whole.gap
    if not mirrored and not models:
        whole = drawn(way, mirrored=False)
    return whole, alone, remarks + _untrained(models)


def _through(model: Own, gold: Gold, way: Chance, fair: Parser, step: int) -> list[Brackets]:
    """The trees of the parser and of the `fair` one. A `step` of -1 mirrors the draws for ties."""

    def scores(result: Any, words: Sequence[str]) -> Floats:
        if not (feature := way.feature):
            return own.as_kind(result, way.parser.takes, len(words))[None]
        weights = own.as_kind(result, feature.weights, len(words), feature.width)
        if feature.weights != "hidden" and weights.min() < 0:
            raise InputError("attention cannot be negative; give it after the softmax")
        return as_numbers(feature.scores(weights[None]), "the feature's result")

    trees: tuple[list[set[Span]], list[set[Span]]] = [], []
    for number, values in enumerate(model.on_sentences(gold, scores)):
        for parser, found in zip((way.parser, fair), trees, strict=True):
            rng = random_for(0, "ties", gold.before + number)
            draws = parser.draws(1, len(gold.words[number]), rng)
            found.extend(parser.trees(values, draws[:, ::step]))
    return [Brackets.of(found, gold.brackets.lengths) for found in trees]


def _fair(takes: str | None) -> Parser:
    names = {"distances": "dist", "matrix": "symmetric-mart", "full-attention": "attnspan"}
    if takes in names:
        return PARSERS[names[takes]]

    def decode(scores: Floats, draws: Floats) -> Rows:
        return PARSERS["dist"].decode(scores[:, :-1] + scores[:, 1:], draws)

    return replace(PARSERS["dist"], name="DIST on neighbours' sums", takes="scores", decode=decode)


def _check_symmetry(parser: Parser) -> tuple[bool, str]:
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


def _of_files(sample: Sample, files: Any) -> Callable[[Gold], Trees]:
    if isinstance(files, str | Path) or len(files) != 2:
        raise InputError("predicted needs two files: the trees for L, and those for L′")
    both = [
        iter(read_predicted(Path(file).expanduser(), sample, reverse))
        for file, reverse in zip(files, (False, True), strict=True)
    ]

    def trees(gold: Gold) -> Trees:
        first, second = (Brackets.of(islice(own, len(gold)), gold.brackets.lengths) for own in both)
        return [first], [second]

    return trees


def _untrained(pair: Sequence[Own]) -> list[str]:
    if not pair or pair[0].function is not pair[1].function:
        return []
    return [
        f"One {pair[0].role} served for both languages. That is fair only if it was not trained: "
        "a trained one needs a twin that was trained on the reversed language."
    ]


def _reading(gap: Gap, biased: dict[str, Gap], has_parts: bool) -> str:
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
