"""These sentences tell the reader what an audit's numbers mean."""

from treebias.branching.intervals import FEWEST_SENTENCES
from treebias.core.scoring import Gap

TOO_FEW = (
    "The sentences are too few to judge. An interval needs at least "
    f"{FEWEST_SENTENCES} different sentences of three words or more."
)
TREES_ALONE = (
    "Trees alone do not show whether a gap comes from the parser, the feature or the model. "
    "To find out, give those three to the audit separately."
)
ZERO_BY_CONSTRUCTION = (
    "The gap is zero by construction, so it tells us nothing about the model. The feature and the "
    "parser treat left and right alike, so mirroring their input just mirrors the tree."
)
HIDDEN_BY_FEATURE = (
    "The feature is biased, so we cannot tell whether the language model has a bias too."
)
NO_TWIN = (
    "There is no branching gap, because this model reads from left to right, and measuring one "
    "would take a twin of it that was trained on reversed text."
)
MIRROR_TWIN = (
    "L′ was read by the model's mirror twin. That tests the feature and the parser, and says "
    "nothing of a bias in the model."
)


def served_twice(role: str) -> str:
    """Warn that the same model or extractor read both L and L′."""
    return (
        f"One {role} served for both languages. If it was trained on one of them, the gap is "
        "misleading. It then needs a twin that was trained on the other language."
    )


def verdict(gap: Gap, biased: dict[str, Gap], has_parts: bool) -> str:
    """Say on which language the method does better, and which factors are `biased`.

    This never says left or right, since that depends on the side to which the language branches.
    """
    better = "the original language" if gap.gap > 0 else "the reversed language"
    if biased:
        factors = [f"the {name} ({alone.gap:+.2f} alone)" for name, alone in biased.items()]
        whole = f"It does better on {better}." if gap.excludes_zero else "The whole shows no gap."
        return f"{whole} There is a bias in {' and in '.join(factors)}."
    if not gap.excludes_zero:
        return "No gap can be told from zero."
    if not has_parts:
        return f"It does better on {better}."
    return f"It did better on {better}, but no factor shows a bias alone, so that may be chance."
