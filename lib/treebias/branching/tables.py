"""Tables of gaps, and of Tables 2 and 3: first as numbers, which plots take too, then as shown."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from treebias.branching.chance import LONGEST, TRIES, Asymmetry
from treebias.branching.chance_jobs import FEATURES
from treebias.branching.languages import ENGLISH, Language
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import Gap, Scoring, expected_gap
from treebias.show.tables import points_text
from treebias.study.published import published
from treebias.study.study import Study

PUBLISHED = {"original": "published L", "reversed": "published L′", "gap": "published"}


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
        **{new: theirs[old].reindex(keys).array for old, new in PUBLISHED.items()}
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


def recall(sides: Sequence[Mapping[str, tuple[int, float]]]) -> pd.DataFrame:
    """From `Scoring.recall_by_label` on L and on L′."""
    rows = [(label, size, own, sides[1][label][1]) for label, (size, own) in sides[0].items()]
    return pd.DataFrame(rows, columns=["label", "brackets", "original", "reversed"])


def _some(tags: list[str]) -> str:
    is_long = len(" ".join(tags)) > 40
    return f"{tags[0]} and {len(tags) - 1} more" if is_long else " ".join(tags) or "none"
