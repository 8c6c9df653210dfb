"""Tables about language models: Tables 1 and 4, perplexities, and Hugging Face models."""

from collections.abc import Sequence

import pandas as pd

from treebias.branching.extraction import Choice
from treebias.branching.gold import Gold
from treebias.branching.grid import DIRECTIONS, MODELS
from treebias.branching.scoring import Scoring, expected_gap
from treebias.branching.tables import PUBLISHED, shown
from treebias.show.tables import interval_text
from treebias.study.claims import geometric_interval, percent_change, t_interval
from treebias.study.published import published
from treebias.study.study import Study

METHOD_NAMES = {
    "attnspan": "ATTNSPAN",
    "dist": "DIST",
    "mart": "MART",
    "hidden-dist": "hidden + DIST",
}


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
            | {new: figures[old] for old, new in PUBLISHED.items()}
            | {"sentences": first.sentences, "RANDOM": first.random, "RIGHT-B": first.right}
        )
    return pd.DataFrame(rows)


def with_random(rows: pd.DataFrame, gold: Gold, scoring: Scoring) -> pd.DataFrame:
    """Rows of `over_seeds`, and then the last row of Table 4."""
    theirs = published("li_table4").loc["random"].rename(PUBLISHED).to_dict()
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


def short_name(model: str) -> str:
    """Without its owner, or the folders above it."""
    return model.rstrip("/").rpartition("/")[2]


def _name(condition: str, method: str) -> str:
    state, _, model = condition.rpartition(" ")
    name = f"{state} {MODELS[model]}".strip()
    return name if method == "hidden-dist" else f"{name}, {METHOD_NAMES[method]}"
