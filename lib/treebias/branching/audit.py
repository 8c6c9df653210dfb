"""The audit: a researcher's way of getting trees, measured on a language and on its reversal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from treebias.branching import own
from treebias.branching.brackets import Brackets
from treebias.branching.chance import (
    LONGEST,
    Chance,
    favours_a_side_in_ties,
    find_asymmetry,
    is_random,
)
from treebias.branching.features import RANDOM_WIDTH
from treebias.branching.gold import Gold
from treebias.branching.own import Pipeline, each_sentence, fair_parser
from treebias.branching.parsers import Parser, Rows
from treebias.branching.predictions import expected_sentences, export, read_predicted
from treebias.branching.scoring import Gap, Scoring, branching_gap
from treebias.corpora.punctuation import punctuation_tags
from treebias.corpora.treebanks import TreebankSource, one_kind, one_split
from treebias.errors import InputError
from treebias.jobs.seeds import random_for
from treebias.trees import Sentence
from treebias.values import whole_number

Trees = tuple[list[Brackets], list[Brackets]]  # for L and for L′, a set for each seed


@dataclass
class Findings:
    """`stages` has the gap of each factor that could be measured alone."""

    trees: Trees
    stages: dict[str, Gap] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def examine(
    gold: Gold, scoring: Scoring, pipeline: Pipeline, seeds: int, mirrored: bool
) -> Findings:
    """The trees of the whole pipeline, and each of its stages alone.

    Stages are measured on mirrored draws, where a fair one has no gap at all, not even by chance.
    """
    parser, feature, lengths = pipeline.parser, pipeline.feature, gold.brackets.lengths

    def by_chance(chance: Chance) -> Trees:
        return chance.original(lengths, seeds), chance.reversed(lengths, seeds, mirrored=True)

    def gap(trees: Trees) -> Gap:
        return branching_gap(gold, *trees, scoring)

    trees = by_chance(Chance(parser))
    is_symmetric, remark = _check_symmetry(parser)
    stages, remarks = {"parser": gap(trees)}, [remark]
    is_fair = is_symmetric and not stages["parser"].excludes_zero
    fair = parser if is_fair else fair_parser(parser.takes)

    if feature:
        fair_trees = by_chance(Chance(fair, feature))
        stages["feature"] = gap(fair_trees)
        if not pipeline.models:
            trees = fair_trees if is_fair else by_chance(Chance(parser, feature))
    if pipeline.models:
        trees, fair_trees = _through_models(gold, pipeline, [parser, fair])
        if feature and stages["feature"].excludes_zero:
            remarks.append("Behind a biased feature, the language model's share cannot be told.")
        else:
            name = "language model" if feature else "language model or its feature"
            stages[name] = gap(fair_trees)
    # Random scores never tie, so a parser's way with ties shows only in the whole.
    is_explained = any(own.excludes_zero for own in stages.values())
    if not is_symmetric and not is_explained and (whole := gap(trees)).excludes_zero:
        stages["parser"] = whole
    if not mirrored and not pipeline.models:
        trees = trees[0], Chance(parser, feature).reversed(lengths, seeds, mirrored=False)
    return Findings(trees, stages, remarks)


def _check_symmetry(parser: Parser) -> tuple[bool, str]:
    """Whether nothing was found against it, and what was found."""
    if is_random(parser):
        return True, "The parser draws random numbers, so the mirror check cannot judge it."
    if asymmetry := find_asymmetry(parser):
        return False, (
            f"The parser fails the mirror check: for some input of {asymmetry.words} words, the "
            "mirror image does not get the mirrored tree."
        )
    passes = f"The parser passes the mirror check, on inputs of up to {LONGEST} words."
    if favours_a_side_in_ties(parser):
        ties = "But it breaks ties always to one side, a bias wherever scores tie."
        return False, f"{passes}\n{ties}"
    return True, passes


def _through_models(gold: Gold, pipeline: Pipeline, parsers: list[Parser]) -> list[Trees]:
    """For each parser, its trees. Each model is called once for each sentence."""
    results: list[Trees] = [([], []) for _ in parsers]
    for side, language in enumerate((gold, gold.reversed)):
        rows: list[list[Rows]] = [[] for _ in parsers]
        inputs = each_sentence(pipeline.models[side], language, "model", pipeline.scores)
        for number, scores in enumerate(inputs):
            for parser, parts in zip(parsers, rows, strict=True):
                draws = parser.draws(1, len(gold.words[number]), random_for(0, "ties", number))
                parsed = parser.decode(scores[None], draws[:, ::-1] if side else draws)
                parts.append(parsed + np.array([number, 0, 0]))
        for trees, parts in zip(results, rows, strict=True):
            trees[side].append(Brackets(gold.brackets.lengths, np.concatenate(parts)))
    return results


if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Function = own.Function | str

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
    _name: str
    _gold: Gold
    _scoring: Scoring
    _findings: Findings = field(compare=False)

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

        sides = zip((self._gold, self._gold.reversed), self._findings.trees, strict=True)
        original, reversed_ = (self._scoring.recall_by_label(*side) for side in sides)
        rows = [(label, *own, reversed_[label][1]) for label, own in original.items()]
        return pd.DataFrame(rows, columns=["label", "brackets", "original", "reversed"])

    def plot(self) -> "Figure":
        """The gap of the whole, below that of each factor alone."""
        import pandas as pd
        from matplotlib import rc_context

        from treebias.branching.figures import plot_gaps

        whole = Gap(self.original, self.reversed, self.gap, *self.interval)
        stages = {f"{name} alone": gap for name, gap in self._findings.stages.items()}
        rows = (stages if len(stages) > 1 else {}) | {self._name: whole}
        with rc_context():  # the caller's own plots keep their style
            figure = plot_gaps(pd.DataFrame(rows.values()).assign(name=list(rows)))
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

    if has_parts:
        pipeline = Pipeline.of(gold, parser, takes, feature, weights, width, model)
        name, found = pipeline.name, examine(gold, scoring, pipeline, seeds, mirrored)
        found.remarks += _untrained("model", pipeline.models)
    elif extractor is not None:
        first, second = pair = own.find_pair(extractor, "extractor")
        trees = [own.extracted_trees(first, gold)], [own.extracted_trees(second, gold.reversed)]
        name = own.name_of(first)
        found = Findings(trees, remarks=[_WHOLE, *_untrained("extractor", pair)])
    else:
        name, found = "predicted trees", _of_files(sentences, tags, predicted)
    gap = branching_gap(gold, *found.trees, scoring)
    factors = (
        tuple(n for n, own in found.stages.items() if own.excludes_zero) if has_parts else None
    )
    remarks = [_reading(gap, found, factors), *found.remarks]
    remarks += ["The gold phrases were derived from dependency subtrees."] * gold.derived
    title = scoring.title(keep_punctuation)
    if not keep_punctuation:
        title += f" (tags: {' '.join(sorted(gold.punctuation)) or 'none found'})"
    numbers = (gap.original, gap.reversed, gap.gap, (gap.low, gap.high), len(gold))
    return Audit(*numbers, title, factors, "\n".join(remarks), name, gold, scoring, found)


def export_sentences(treebank: TreebankSource, folder: Path, **choice: Any) -> list[Path]:
    """Write the sentences whose trees `audit` expects as `predicted`, given the same `choice`."""
    return export(*_load(treebank, **choice), folder)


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


def _of_files(sentences: list[Sentence], tags: frozenset[str], files: Any) -> Findings:
    if isinstance(files, str | Path) or len(files) != 2:
        raise InputError("predicted needs two files: the trees for L, and those for L′")
    original, reversed_ = (
        [read_predicted(Path(file).expanduser(), expected_sentences(sentences, tags, reverse))]
        for file, reverse in zip(files, (False, True), strict=True)
    )
    return Findings((original, reversed_), remarks=[_WHOLE])


def _untrained(kind: str, pair: Sequence[object]) -> list[str]:
    if not pair or pair[0] is not pair[1]:
        return []
    return [
        f"One {kind} served for both languages. That is fair only if it was not trained: a trained "
        "one needs a twin that was trained on the reversed language."
    ]


def _reading(gap: Gap, found: Findings, factors: tuple[str, ...] | None) -> str:
    """A gap says which language a method suits, and only the language says which side that is."""
    better = "the original language" if gap.gap > 0 else "the reversed language"
    if factors:
        shares = (f"the {name} ({found.stages[name].gap:+.2f} alone)" for name in factors)
        whole = f"It does better on {better}." if gap.excludes_zero else "The whole shows no gap."
        return f"{whole} There is a bias in {' and in '.join(shares)}."
    if not gap.excludes_zero:
        return "No gap can be told from zero."
    if factors is None:
        return f"It does better on {better}."
    return f"It did better on {better}, but no factor shows a bias alone, so that may be chance."
