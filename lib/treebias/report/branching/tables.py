"""The tables of the branching notebooks: first as numbers, which plots take too, then as shown."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from treebias.branching.expectation import expected_gap
from treebias.branching.extraction import Choice
from treebias.branching.gap import Gap
from treebias.branching.gold import Gold
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import Scoring
from treebias.branching.symmetry import LONGEST, TRIES, Asymmetry
from treebias.experiments.intervals import geometric_interval, percent_change, t_interval
from treebias.experiments.language_models import DIRECTIONS, MODELS
from treebias.experiments.languages import ENGLISH, FEATURES, Language
from treebias.experiments.published import published
from treebias.experiments.study import Study
from treebias.report.tables import interval_text, points_text

METHOD_NAMES = {
    "attnspan": "ATTNSPAN",
    "dist": "DIST",
    "mart": "MART",
    "hidden-dist": "hidden + DIST",
}
_PUBLISHED = {"original": "published L", "reversed": "published L′", "gap": "published"}


def of_gaps(gaps: Mapping[str, Gap]) -> pd.DataFrame:
    return pd.DataFrame([{"name": name, **gap._asdict()} for name, gap in gaps.items()])


def shown(rows: pd.DataFrame, first: str, *others: str) -> pd.DataFrame:
    """Rows of gaps, rounded, with the published figures beside them and then any `others`."""
    table = pd.DataFrame({first: rows.name, "L": rows.original, "L′": rows.reversed})
    table["gap (95% interval)"] = [points_text(r.gap, r.low, r.high) for r in rows.itertuples()]
    if "published" in rows:
        table[["published L", "published L′"]] = rows[["published L", "published L′"]]
        table["published gap"] = [points_text(gap, math.nan, math.nan) for gap in rows.published]
    return table.join(rows[list(others)]).round(2)


def treebanks(languages: Sequence[Language]) -> pd.DataFrame:
    rows = [
        {
            "language": language.name,
            "treebank": language.source if isinstance(language.source, str) else "named files",
            "part": language.part,
            "phrases": "derived" if language.gold.derived else "gold",
            "sentences": len(language.gold),
            "mean words": round(language.gold.brackets.lengths.mean(), 1),
            "punctuation tags": _some(sorted(language.gold.punctuation)),
        }
        for language in languages
    ]
    return pd.DataFrame(rows)


def chance(study: Study, table: str, draws: str) -> pd.DataFrame:
    """Every row of Table 2 (`li_table2`) or 3, in every language, with the other ways to draw."""
    rows, theirs = study.table("chance"), published(table).set_index("language", append=True)
    result = rows[rows.draws == draws].rename(columns={"condition": "language"})
    main = {f"{weights} {distance}": weights for weights, distance in FEATURES}
    keys = [(main.get(row.name, row.name), row.language) for row in result.itertuples()]
    result = result.assign(
        **{new: theirs[old].reindex(keys).array for old, new in _PUBLISHED.items()}
    )
    own = rows.set_index(["draws", "name", "condition"])
    for other, column, name in (
        ("mirrored", "gap", "mirrored gap"),
        ("exact", "original", "exact L"),
        ("exact", "reversed", "exact L′"),
    ):
        places = [(other, row.name, row.language) for row in result.itertuples()]
        result[name] = own[column].reindex(places).array
    names = [PARSERS[n].name if n in PARSERS else n.replace(" ", ", ") for n in result.name]
    return result.assign(name=names).reset_index(drop=True)


def by_language(rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Rows of `chance` in the languages other than English, as shown."""
    others = rows[rows.language != ENGLISH]
    return pd.concat([others.language, shown(others, kind)], axis=1)


def without_noise(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows[["name", "mirrored gap", "exact L", "exact L′"]].rename(columns={"name": "parser"})
    return table.assign(**{"exact gap": table["exact L"] - table["exact L′"]}).round(2)


def mirror_check(found: Mapping[str, Asymmetry | None]) -> pd.DataFrame:
    passes = f"passes {TRIES} inputs of each length up to {LONGEST}"
    rows = [(name, f"fails on {own.words} words" if own else passes) for name, own in found.items()]
    return pd.DataFrame(rows, columns=["parser", "outcome"])


def punctuation(languages: Sequence[Language], scoring: Scoring) -> pd.DataFrame:
    """RIGHT-B's gap in each language, with punctuation removed and kept."""
    theirs = published("li_table2").loc["right"].set_index("language").gap
    return pd.DataFrame(
        {
            "language": language.name,
            "punctuation": kind,
            "published": theirs.get(language.name, math.nan),
        }
        | expected_gap("right", language.scored(kind == "kept"), scoring)._asdict()
        for language in languages
        for kind in ("removed", "kept")
    )


def by_punctuation(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `punctuation`, as shown."""
    table = pd.DataFrame({"language": rows.language.unique()})
    for kind, own in rows.groupby("punctuation", sort=False):
        table[f"punctuation {kind}"] = [points_text(r.gap, r.low, r.high) for r in own.itertuples()]
    return table


def trained(study: Study, scoring: Scoring, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """A row for each seed of each pair of a condition and a method."""
    parts = (study.table("extraction", condition=c, method=m, **vars(scoring)) for c, m in pairs)
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(name=[_name(row.condition, row.method) for row in rows.itertuples()])


def over_seeds(seeds: pd.DataFrame) -> pd.DataFrame:
    """Means of the rows of `trained`, with the gap's t interval and the published figures."""
    theirs = pd.concat([published("li_table1"), published("li_table4").reset_index()])
    theirs = theirs.fillna({"method": "hidden-dist"}).set_index(["model", "method"])
    rows = []
    for name, own in seeds.groupby("name", sort=False):
        first = own.iloc[0]
        figures = theirs.reindex([(first.condition, first.method)]).iloc[0]
        rows.append(
            {"name": name, "original": own.original.mean(), "reversed": own.reversed.mean()}
            | dict(zip(("gap", "low", "high"), t_interval(own.gap), strict=True))
            | {new: figures[old] for old, new in _PUBLISHED.items()}
            | {"sentences": first.sentences, "RANDOM": first.random, "RIGHT-B": first.right}
        )
    return pd.DataFrame(rows)


def with_random(rows: pd.DataFrame, gold: Gold, scoring: Scoring) -> pd.DataFrame:
    """Rows of `over_seeds`, and then the last row of Table 4."""
    theirs = published("li_table4").loc["random"].rename(_PUBLISHED).to_dict()
    last = {"name": "RANDOM", **expected_gap("random", gold, scoring)._asdict(), **theirs}
    return pd.concat([rows, pd.DataFrame([last])], ignore_index=True)


def baselines(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows[["name", "sentences", "original", "RANDOM", "RIGHT-B"]]
    return table.rename(columns={"name": "method", "original": "F1 on L"}).round(2)


def choices(seeds: pd.DataFrame) -> pd.DataFrame:
    """Each seed's own gap, with its bootstrap interval, and what validation chose."""
    table = shown(seeds, "method", "seed", "original_choice", "reversed_choice")
    table = table.rename(columns={"original_choice": "chosen for L", "reversed_choice": "for L′"})
    return table[["method", "seed", "gap (95% interval)", "chosen for L", "for L′"]]


def perplexity(study: Study) -> pd.DataFrame:
    """Of the chosen checkpoints: geometric means over seeds, and the change from L to L′."""
    curves, rows = study.table("curves"), []
    for model, name in MODELS.items():
        own = curves[curves.condition == model]
        best = own.loc[own.groupby(["direction", "seed"]).perplexity.idxmin()]
        original, reversed_ = (best.perplexity[best.direction == d].array for d in DIRECTIONS)
        rows.append(
            {
                "model": name,
                "ignoring context": own.unigram.iloc[0],
                "L": geometric_interval(original).mean,
                "L′": geometric_interval(reversed_).mean,
                "L′ against L": interval_text(*percent_change(reversed_, original)),
                "steps chosen": ", ".join(map(str, sorted(set(best.step)))),
            }
        )
    return pd.DataFrame(rows).round(1)


def pretrained(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the table `pretrained`, as shown."""
    return pd.DataFrame(
        {
            "model": [short_name(name) for name in rows.condition],
            "method": rows.method.map(METHOD_NAMES).array,
            "F1 on L": [f"{r.f1:.2f} ({r.low:.2f} to {r.high:.2f})" for r in rows.itertuples()],
            "RANDOM": rows.random.round(2).array,
            "RIGHT-B": rows.right.round(2).array,
            "sentences": rows.sentences.array,
            "chosen": [str(Choice(*own)) for own in rows[list(Choice._fields)].to_numpy()],
            "source": rows.source.array,
        }
    )


def recall(sides: Sequence[Mapping[str, tuple[int, float]]]) -> pd.DataFrame:
    """From `Scoring.recall_by_label` on L and on L′."""
    rows = [(label, size, own, sides[1][label][1]) for label, (size, own) in sides[0].items()]
    return pd.DataFrame(rows, columns=["label", "brackets", "original", "reversed"])


def short_name(model: str) -> str:
    """Without its owner, or the folders above it."""
    return model.rstrip("/").rpartition("/")[2]


def _name(condition: str, method: str) -> str:
    state, _, model = condition.rpartition(" ")
    name = f"{state} {MODELS[model]}".strip()
    return name if method == "hidden-dist" else f"{name}, {METHOD_NAMES[method]}"


def _some(tags: list[str]) -> str:
    is_long = len(" ".join(tags)) > 40
    return f"{tags[0]} and {len(tags) - 1} more" if is_long else " ".join(tags) or "none"
