"""The audit: a way of getting trees on a language and on its reversal, and each factor's share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from treebias.branching import chance, own
from treebias.branching.brackets import Brackets, Floats, Span
from treebias.branching.chance import Chance
from treebias.branching.features import RANDOM_WIDTH
from treebias.branching.gold import Gold, counted
from treebias.branching.own import Function, Own
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.branching.predictions import expected_sentences, export, read_predicted
from treebias.branching.scoring import Gap, Scoring, branching_gap
from treebias.corpora.punctuation import punctuation_tags
from treebias.corpora.treebanks import TreebankSource, one_kind, one_split
from treebias.errors import InputError
from treebias.jobs.seeds import random_for
from treebias.trees import Sentence
from treebias.values import whole_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Trees = tuple[list[Brackets], list[Brackets]]  # for L and for L′, a set for each seed

_HIDDEN = "Behind a biased feature, the language model's share cannot be told."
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
    interval: tuple[float, float]
    sentences: int
    protocol: str  # how brackets were counted, in words
    factors: tuple[str, ...] | None  # those that are biased; None if that cannot be told
    explanation: str
    _gold: Gold
    _scoring: Scoring
    _name: str
    _trees: Trees = field(compare=False)
    _alone: dict[str, Gap]  # of each factor that was measured

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"{self._name}, on {self.sentences:,} sentences; {self.protocol}\n"
            f"L {self.original:.2f}, L′ {self.reversed:.2f}, gap {self.gap:+z.2f} "
            f"(95% interval {low:+z.2f} to {high:+z.2f})\n{self.explanation}"
        )

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def recall(self) -> "pd.DataFrame":
        """label, brackets, original, reversed: the percentage of each label's spans found."""
        import pandas as pd

        parts = []
        for gold, seeds in zip((self._gold, self._gold.reversed), self._trees, strict=True):
            found = np.mean([trees.times_of(gold.brackets.keys) > 0 for trees in seeds], axis=0)
            labels = [phrase.label for tree in gold.trees for phrase in counted(tree)]
            is_counted = ~gold.brackets.is_trivial | (self._scoring.protocol == "evalb")
            parts.append(pd.Series(100 * found, labels)[is_counted].groupby(level=0))
        on_l, on_reversed = parts
        columns = {"brackets": on_l.size(), "original": on_l.mean(), "reversed": on_reversed.mean()}
        table = pd.DataFrame(columns).sort_values("brackets", ascending=False, kind="stable")
        return table.reset_index(names="label")

    def plot(self) -> "Figure":
        """The gap of the whole, below that of each factor alone."""
        import pandas as pd
        from matplotlib import rc_context

        from treebias.branching.figures import plot_gaps

        stages = {f"{name} alone": gap for name, gap in self._alone.items()}
        gaps = stages if len(stages) > 1 else {}
        gaps[self._name] = Gap(self.original, self.reversed, self.gap, *self.interval)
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
    seeds, width = whole_number("seeds", seeds), whole_number("width", width)
    if weights and feature is None:
        raise InputError("weights are what a feature reads, so name a feature too")
    sentences, tags = _load(treebank, split, keep_punctuation, punctuation)
    gold = Gold.of(sentences, tags)

    alone: dict[str, Gap] = {}
    if has_parts:
        models = Own.pair("model", model) if model is not None else []
        name, way = _fit_together(gold, models, feature, weights, width, parser, takes)
        trees, alone, remarks = _examine(gold, models, way, scoring, seeds, mirrored)
    elif extractor is not None:
        first, second = pair = Own.pair("extractor", extractor)
        trees = [own.extracted_trees(first, gold)], [own.extracted_trees(second, gold.reversed)]
        name, remarks = first.name, [_WHOLE, *_untrained(pair)]
    else:
        name, trees, remarks = "predicted trees", _of_files(sentences, tags, predicted), [_WHOLE]
    gap = branching_gap(gold, *trees, scoring)
    biased = {factor: share for factor, share in alone.items() if share.excludes_zero}
    remarks.insert(0, _reading(gap, biased, has_parts))
    if gold.derived:
        remarks.append("The gold phrases were derived from dependency subtrees.")
    title = scoring.title(keep_punctuation)
    if not keep_punctuation:
        title += f" (tags: {' '.join(sorted(gold.punctuation)) or 'none found'})"
    numbers = (gap.original, gap.reversed, gap.gap, (gap.low, gap.high), len(gold))
    factors = tuple(biased) if has_parts else None
    return Audit(*numbers, title, factors, "\n".join(remarks), gold, scoring, name, trees, alone)


def export_sentences(treebank: TreebankSource, folder: Path, **choice: Any) -> list[Path]:
    """Write the sentences whose trees `audit` expects as `predicted`, given the same `choice`."""
    return export(*_load(treebank, **choice), folder)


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
    gold: Gold, models: Sequence[Own], way: Chance, scoring: Scoring, seeds: int, mirrored: bool
) -> tuple[Trees, dict[str, Gap], list[str]]:
    """The trees of the whole; the gap of each factor, with the others made fair; and remarks.

    Factors are measured on mirrored draws, where a fair one has no gap, not even by chance.
    """
    parser, feature, lengths = way.parser, way.feature, gold.brackets.lengths

    def drawn(way: Chance) -> Trees:
        return way.original(lengths, seeds), way.reversed(lengths, seeds, mirrored=True)

    def gap(trees: Trees) -> Gap:
        return branching_gap(gold, *trees, scoring)

    trees = drawn(Chance(parser))
    is_symmetric, remark = _check_symmetry(parser)
    alone, remarks = {"parser": gap(trees)}, [remark]
    is_fair = is_symmetric and not alone["parser"].excludes_zero
    fair = parser if is_fair else _fair(parser.takes)

    if feature:
        fair_trees = drawn(Chance(fair, feature))
        alone["feature"] = gap(fair_trees)
        if not models:
            trees = fair_trees if is_fair else drawn(way)
    if models:
        on_l, fair_on_l = _through(models[0], gold, way, fair, 1)
        on_reversed, fair_on_reversed = _through(models[1], gold.reversed, way, fair, -1)
        trees = [on_l], [on_reversed]
        if feature and alone["feature"].excludes_zero:
            remarks.append(_HIDDEN)
        else:
            name = "language model" if feature else "language model or its feature"
            alone[name] = gap(([fair_on_l], [fair_on_reversed]))
    # Random scores never tie, so a parser's way with ties shows only in the whole.
    is_explained = any(share.excludes_zero for share in alone.values())
    if not is_symmetric and not is_explained and (whole := gap(trees)).excludes_zero:
        alone["parser"] = whole
    if not mirrored and not models:
        trees = trees[0], way.reversed(lengths, seeds, mirrored=False)
    return trees, alone, remarks + _untrained(models)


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
            draws = parser.draws(1, len(gold.words[number]), random_for(0, "ties", number))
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


def _load(
    treebank: TreebankSource,
    split: str | None,
    keep_punctuation: bool,
    punctuation: Iterable[str] | None,
) -> tuple[list[Sentence], frozenset[str]]:
    """All of a treebank or one split, and the tags to remove from it."""
    sentences = list(one_kind(treebank)) if split is None else one_split(treebank, split)
    if keep_punctuation:
        if punctuation is not None:
            raise InputError("either keep the punctuation, or name its tags")
        return sentences, frozenset()
    if punctuation is None:
        return sentences, punctuation_tags(treebank, sentences)
    tags = frozenset(punctuation.split() if isinstance(punctuation, str) else punctuation)
    if not any(tags.intersection(sentence.tags) for sentence in sentences):
        raise InputError(f"no word has any of the tags {sorted(tags)}; put spaces between tags")
    return sentences, tags


def _of_files(sentences: list[Sentence], tags: frozenset[str], files: Any) -> Trees:
    if isinstance(files, str | Path) or len(files) != 2:
        raise InputError("predicted needs two files: the trees for L, and those for L′")
    original, reversed_ = (
        [read_predicted(Path(file).expanduser(), expected_sentences(sentences, tags, reverse))]
        for file, reverse in zip(files, (False, True), strict=True)
    )
    return original, reversed_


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
