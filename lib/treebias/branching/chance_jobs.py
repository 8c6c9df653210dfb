"""Li et al.'s Tables 2 and 3: in each language, the jobs on random scores and weights."""

from functools import partial

from treebias.branching import features
from treebias.branching.chance import Chance, Feature
from treebias.branching.gold import Gold
from treebias.branching.languages import DEFAULT_TREEBANKS, ENGLISH, Language
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import SPAN_CHANCES, Gap, Scoring, expected_gap, gap_of
from treebias.jobs.job import Job, Row, Tables
from treebias.jobs.workspace import Workspace
from treebias.study.scales import Scale
from treebias.study.study import Study
from treebias.values import joined

# The paper's three features, and then their other distances.
FEATURES = [("hidden", "l2"), ("prefix-attention", "hellinger"), ("full-attention", "hellinger")]
OTHER_FEATURES = [
    ("hidden", "l1"),
    ("hidden", "cosine"),
    ("prefix-attention", "jensen-shannon"),
    ("prefix-attention", "l2"),
    ("full-attention", "jensen-shannon"),
]


def by_chance(
    factor: str,
    languages: list[Language],
    scale: Scale,
    scoring: Scoring,
    keep_punctuation: bool = False,
    recompute: bool = False,
    right_bias: float = 0.0,
) -> Study:
    """In each language, the gaps of the `parsers` or of the `features`, as `factor` says."""
    jobs = chance_jobs(factor, languages, scale, scoring, keep_punctuation, right_bias)
    english = languages[0]
    unusual = [f"treebank={english.source}"] * (english.source != DEFAULT_TREEBANKS[ENGLISH])
    unusual += ["derived phrases"] * english.gold.derived
    unusual += [f"right_bias={right_bias}"] * bool(right_bias)
    return Study.once(jobs, scale, recompute, unusual)


def chance_jobs(
    factor: str,
    languages: list[Language],
    scale: Scale,
    scoring: Scoring,
    keep_punctuation: bool,
    right_bias: float,
) -> list[Job]:
    jobs = []
    for language in languages:
        gold = language.scored(keep_punctuation)
        changes = {
            "treebank": DEFAULT_TREEBANKS.get(language.name) != language.source and language.source,
            "protocol": scoring.protocol != "evalb" and scoring.protocol,
            "level": scoring.level != "corpus" and scoring.level,
            "keep_punctuation": keep_punctuation,
            "right_bias": right_bias,
        }
        labels = [scale.changes(["random_seeds"]), *(f"{k}={v}" for k, v in changes.items() if v)]
        settings = {"scoring": scoring, "seeds": scale.random_seeds}
        if factor == "features":
            chosen = FEATURES + OTHER_FEATURES * (language.name == ENGLISH)
            settings |= {"chosen": chosen, "right_bias": right_bias}
        jobs.append(
            Job(
                kind=factor,
                version=1,
                function=f"{__name__}:score_{factor}",
                settings=settings,
                data={"gold": gold},
                labels={"condition": language.name, "changes": joined(*labels)},
                cost=2 + len(gold) * scale.random_seeds / 5000,
            )
        )
    return jobs


def score_parsers(space: Workspace, gold: Gold, scoring: Scoring, seeds: int) -> Tables:
    rows = []
    for name, parser in PARSERS.items():
        gaps = chance_gaps(Chance(parser), gold, scoring, seeds)
        if name in SPAN_CHANCES:
            gaps["exact"] = expected_gap(name, gold, scoring)
        rows += _rows(name, gaps)
    return {"chance": rows}


def score_features(
    space: Workspace,
    gold: Gold,
    scoring: Scoring,
    seeds: int,
    chosen: list[tuple[str, str]],
    right_bias: float,
) -> Tables:
    rows = []
    for weights, distance in chosen:
        feature = Feature(weights, partial(features.biased, distance, right_bias))
        gaps = chance_gaps(Chance(PARSERS["dist"], feature), gold, scoring, seeds)
        rows += _rows(f"{weights} {distance}", gaps)
    return {"chance": rows}


def chance_gaps(chance: Chance, gold: Gold, scoring: Scoring, seeds: int) -> dict[str, Gap]:
    """With draws for L′ that are independent of L's, and with their mirror image."""
    lengths, gaps = gold.brackets.lengths, {}
    original = scoring.counts(gold.brackets, chance.original(lengths, seeds))
    for draws in ("independent", "mirrored"):
        trees = chance.reversed(lengths, seeds, draws == "mirrored")
        gaps[draws] = gap_of(original, scoring.counts(gold.reversed.brackets, trees), scoring)
    return gaps


def _rows(name: str, gaps: dict[str, Gap]) -> list[Row]:
    return [{"name": name, "draws": draws, **gap.rounded()} for draws, gap in gaps.items()]
