"""An audit scores a way of getting trees on a language L and on its reversal L′.

The difference in F1 is the branching gap. Start reading at `audit`. Then `factors` finds out which
part a gap comes from, `named` runs a real model, and `result` shows what was found.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from treebias.branching import user_functions
from treebias.branching.audit import explanation
from treebias.branching.audit.factors import (
    MODEL,
    MODEL_OR_FEATURE,
    Findings,
    Trees,
    check_symmetry,
    examine,
    score_trees,
)
from treebias.branching.audit.labels import refuse_urls
from treebias.branching.audit.pipeline import fit_together, score_functions
from treebias.branching.audit.predictions import export, read_predicted
from treebias.branching.audit.result import Audit
from treebias.branching.audit.sample import NOT_SHARED, Sample
from treebias.branching.gold import Gold
from treebias.branching.scores import F1
from treebias.branching.user_functions import Function, UserFunction
from treebias.core.brackets import Brackets
from treebias.core.errors import InputError, unknown_name
from treebias.core.extraction import ALL_HEADS
from treebias.core.features import POOLINGS, RANDOM_WIDTH
from treebias.core.scoring import Gap, Scoring
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, has_part
from treebias.engine import limits
from treebias.engine.values import whole_number

__all__ = ["Audit", "audit", "export_sentences"]

if TYPE_CHECKING:
    from treebias.branching.audit.named import NamedModel

Model = Function | PurePath


def audit(
    treebank: TreebankSource = "ptb-sample",
    *,
    parser: Function | None = None,
    takes: str | None = None,
    feature: Function | None = None,
    weights: str | None = None,
    width: int = RANDOM_WIDTH,
    model: Model | Sequence[Model] | None = None,
    layer: int | None = None,
    head: int | str | None = None,
    pooling: str = "mean",
    sentences: int | Audit | None = None,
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
    """Measure the branching gap of a pipeline's parts, a whole `extractor`, or `predicted` trees.

    The parts are `model(words)` or a model's name or folder, `feature(activations)` and
    `parser(scores)`. Random numbers stand in for whatever comes before the first one given.
    `docs/audit.md` describes each argument.
    """
    refuse_urls([treebank, parser, feature, model, extractor, predicted])
    scoring = Scoring(protocol, level)
    has_parts = any(part is not None for part in (parser, feature, model))
    if [has_parts, extractor is not None, predicted is not None].count(True) != 1:
        raise InputError(
            "An audit measures exactly one thing. Give a pipeline (any of `parser`, `feature` and "
            "`model`), or an `extractor`, or files of `predicted` trees."
        )
    seeds = whole_number("seeds", seeds, most=limits.SEEDS)
    width = whole_number("width", width, most=limits.WIDTH)
    count = None
    if sentences is not None and not isinstance(sentences, Audit):
        count = whole_number("sentences", sentences)
    named = load_named(model, parser, takes, feature, weights, layer, head, pooling)
    if count and not named:
        raise InputError(
            "A number of `sentences` only applies to a model that is given by name or folder. "
            "Leave it out, or choose a smaller part of the treebank with `split`."
        )
    if weights and feature is None and not named:
        raise InputError(
            "`weights` says which activations a feature reads, but no feature is given. "
            "Give a `feature` too, or leave `weights` out."
        )

    # What may have been trained on the treebank is scored only on its test part.
    may_be_trained = model is not None or extractor is not None
    if split is None and may_be_trained and has_part(treebank, "test"):
        split = "test"
    read_split = partial(
        Sample, treebank, keep_punctuation=keep_punctuation, punctuation=punctuation
    )
    sample = read_split(split, needs_words=may_be_trained or predicted is not None)
    required: set[int] = set()
    if isinstance(sentences, Audit):
        required = sample.numbers_in(sentences._scores)
        if not named and predicted is None:
            sample.narrow(sample.only(required), {NOT_SHARED: sample.size - len(required)})

    if named:
        validation = None
        if SPLIT_NAMES.get(str(split)) in ("train", "test") and has_part(treebank, "validation"):
            validation = read_split("validation", needs_words=True)
        named.select_sentences(sample, validation, count, required)
        findings = named.examine(sample, scoring, seeds, mirrored)
    elif has_parts:
        models = UserFunction.pair("model", model) if model is not None else []
        first_part = next(iter(sample.parts))
        name, pipeline = fit_together(first_part, models, feature, weights, width, parser, takes)
        score_models = None
        if models:
            score_models = partial(score_functions, sample, models, pipeline, scoring)
        model_factor = MODEL_OR_FEATURE if feature is None else MODEL
        findings = examine(
            name, sample, pipeline, scoring, seeds, mirrored, score_models, model_factor
        )
        if models and models[0].function is models[1].function:
            findings.remarks.append(explanation.served_twice("model"))
    elif extractor is not None:
        findings = _examine_extractor(extractor, sample, scoring)
    else:
        findings = _examine_files(predicted, sample, scoring)

    counting = scoring.title(keep_punctuation)
    if not keep_punctuation:
        counting += f" (tags: {' '.join(sorted(sample.tags)) or 'none found'})"
    return _conclude(findings, sample, counting, has_parts, named)


def export_sentences(treebank: TreebankSource, folder: Path, **choice: Any) -> list[Path]:
    """Write the sentences whose trees `audit` expects as `predicted`, given the same `choice`."""
    refuse_urls(treebank)
    return export(Sample(treebank, **choice, needs_words=True), folder)


def load_named(
    model: Any = None,
    parser: Function | None = None,
    takes: str | None = None,
    feature: Function | None = None,
    weights: str | None = None,
    layer: Any = None,
    head: Any = None,
    pooling: str = "mean",
    **_: Any,
) -> "NamedModel | None":
    """Load the model that these arguments of `audit` give by name or folder, if they give one."""
    models = [] if model is None else user_functions.one_or_two("model", model)
    names = [one for one in models if is_name_or_folder(one)]
    if 0 < len(names) < len(models):
        raise InputError(
            "One of the two models is a function, and the other is not. "
            "Give two functions, or two names or folders."
        )
    if not names:
        if (layer, head, pooling) != (None, None, "mean"):
            raise InputError(
                "`layer`, `head` and `pooling` only apply to a model that is given by name or "
                "folder. Leave them out, or give such a `model`."
            )
        return None
    if pooling not in POOLINGS:
        raise unknown_name("pooling", pooling, POOLINGS)
    wanted: dict[str, Any] = {}
    if layer is not None:
        wanted["layer"] = whole_number("layer", layer)
    if head is not None:
        wanted["head"] = head if head == ALL_HEADS else whole_number("head", head)
    from treebias.branching.audit.named import NamedModel  # only a real model needs torch

    return NamedModel(names, parser, takes, feature, weights, pooling, wanted)


def is_name_or_folder(model: object) -> bool:
    """Tell a model's name or folder from a function, which may be written `module:function`."""
    if not isinstance(model, str | PurePath):
        return False
    return ":" not in str(model) or Path(model).expanduser().is_dir()


def _examine_extractor(
    extractor: Function | Sequence[Function], sample: Sample, scoring: Scoring
) -> Findings:
    """Score a function from words to a tree, or a pair of them for L and for L′."""
    for_original, for_reversed = UserFunction.pair("extractor", extractor)

    def trees_for(gold: Gold) -> Trees:
        original = user_functions.extracted_trees(for_original, gold)
        reversed_ = user_functions.extracted_trees(for_reversed, gold.reversed)
        return [original], [reversed_]

    scores = score_trees(sample, scoring, trees_for, reads_words=True)
    remarks = [explanation.TREES_ALONE]
    if for_original.function is for_reversed.function:
        remarks.append(explanation.served_twice("extractor"))
    return Findings(for_original.name, scores, {}, remarks)


def _examine_files(files: Any, sample: Sample, scoring: Scoring) -> Findings:
    """Score the trees that another program wrote for L and for L′."""
    if isinstance(files, str | Path) or len(files) != 2:
        raise InputError(
            "`predicted` needs two files. Give first the trees of the original sentences, and "
            "then those of the reversed sentences."
        )
    original = iter(read_predicted(Path(files[0]).expanduser(), sample, reverse=False))
    reversed_ = iter(read_predicted(Path(files[1]).expanduser(), sample, reverse=True))

    def trees_for(gold: Gold) -> Trees:
        lengths = gold.brackets.lengths
        return (
            [Brackets.of(islice(original, len(gold)), lengths)],
            [Brackets.of(islice(reversed_, len(gold)), lengths)],
        )

    scores = score_trees(sample, scoring, trees_for, reads_words=True)
    return Findings("predicted trees", scores, {}, [explanation.TREES_ALONE])


def _conclude(
    findings: Findings, sample: Sample, counting: str, has_parts: bool, named: "NamedModel | None"
) -> Audit:
    """Decide which factors are biased, and put the numbers and the verdict into an `Audit`."""
    scores = findings.scores
    f1, gap, own_f1 = scores.f1, scores.gap, scores.own_f1
    interval = _interval_of(gap)
    biased = {
        factor: factor_gap
        for factor, factor_gap in findings.factor_gaps.items()
        if factor_gap.excludes_zero
    }
    by_construction = False
    if named and named.extractor.has_mirror_twin and not biased and interval == (0, 0):
        by_construction, _ = check_symmetry(named.method.parser)

    if by_construction:
        verdict = explanation.ZERO_BY_CONSTRUCTION
    elif not scores.has_twin:
        verdict = explanation.NO_TWIN
        if _interval_of(f1) is None:
            verdict += f" {explanation.TOO_FEW}"
    elif interval is None:
        verdict = explanation.TOO_FEW
    else:
        verdict = explanation.verdict(gap, biased, has_parts)
    lines = [verdict, *findings.remarks]
    if sample.is_from_dependencies:
        lines.append("The gold phrases were derived from dependency subtrees.")
    if account := sample.account():
        lines.append(account)
    baselines = scores.baselines()

    return Audit(
        original=gap.original,
        original_interval=_interval_of(f1),
        reversed=gap.reversed,
        gap=gap.gap,
        interval=interval,
        by_construction=by_construction,
        own=None if math.isnan(own_f1.gap) else own_f1.gap,
        own_interval=_interval_of(own_f1),
        random=baselines.get("random"),
        right=baselines.get("right"),
        sentences=len(scores.sentences),
        left_out={reason: count for reason, count in sample.left_out.items() if count},
        part=sample.description,
        protocol=counting,
        factors=tuple(biased) if has_parts and interval else None,
        model=named.label if named else None,
        choices=tuple(map(str, named.chosen)) if named else None,
        explanation="\n".join(lines),
        _name=findings.name,
        _method=" + ".join(named.method.names) if named else findings.name,
        _scores=scores,
        _factor_gaps=findings.factor_gaps,
        _examples=named.examples() if named else None,
    )


def _interval_of(score: Gap | F1) -> tuple[float, float] | None:
    return None if math.isnan(score.low) else (score.low, score.high)
