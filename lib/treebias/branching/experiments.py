"""Li et al.'s experiments, each with its claims. Gaps are in points of F1."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from treebias.branching.grid import DIRECTIONS, FEATURES, MODELS, ModelGrid
from treebias.branching.languages import Language, load_languages, shown_name
from treebias.branching.seeds import MARGIN, gap_over_seeds, gate
from treebias.core.gold import Gold
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring, expected_gap
from treebias.data.corpora.language import ENGLISH, HOW_TO_SAY, UNKNOWN, language_of
from treebias.data.corpora.treebanks import TreebankSource
from treebias.engine.jobs.deferred import Deferred
from treebias.engine.study.claims import OURS, Claim, Interval, above_zero, below_zero, within
from treebias.engine.study.published import published
from treebias.engine.study.store import own_records
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.engine.values import base_names
from treebias.presets.scales import Scale

STORED_PRETRAINED = (
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    "openai-community/gpt2",
)

_LEANS = {1: "leans right", -1: "leans left", 0: "has no bias", None: "leans little"}
_RULES = {1: above_zero, -1: below_zero, 0: within(MARGIN), None: within(4.41)}
_LITTLE = "Within 4.41 points of zero, the least that the paper calls a lean in Table 1."
_SAMPLE = "On a sample of short sentences."
_MIRROR = (
    "By its mirror twin, on a sample of short sentences: this tests the method, not the model."
)
_TURNED = "RIGHT-B's gap is negative on these trees, so a lean to the right gives a gap below zero."
_PUBLISHED = {"original": "published L", "reversed": "published L′", "gap": "published"}

_claim = partial(Claim, paper="Li et al.", section="3.3")


@dataclass(frozen=True)
class Experiments:
    """Li et al.'s experiments under a notebook's parameters, and their rows beside the paper's."""

    scale: Scale
    treebank: TreebankSource = "ptb-sample"
    other_treebanks: Mapping[str, TreebankSource] = field(default_factory=dict)
    protocol: str = "evalb"
    level: str = "corpus"
    keep_punctuation: bool = False
    mirrored: bool = False
    pooling: str = "mean"
    right_bias: float = 0.0

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        return cls(**{f.name: parameters[f.name] for f in fields(cls) if f.name in parameters})

    @cached_property
    def grid(self) -> ModelGrid:
        options = (self.pooling, self.right_bias, self.keep_punctuation)
        return ModelGrid(self.scale, self.treebank, *options)

    @cached_property
    def language(self) -> str:
        """This is the language of `treebank`, as the catalogue or the user says it."""
        return language_of(self.treebank, self.scale.language)

    @cached_property
    def languages(self) -> list[Language]:
        return load_languages(self.treebank, self.language == ENGLISH, self.other_treebanks)

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.protocol, self.level)

    @property
    def counted(self) -> str:
        """How brackets are counted, for captions."""
        return self.scoring.title(self.keep_punctuation)

    @property
    def draws(self) -> str:
        return "mirrored" if self.mirrored else "independent"

    # Trained models

    def twins(self) -> Experiment:
        """Each model, trained on L and on L′."""

        def jobs(seed: int) -> Jobs:
            return {m: [self.grid.training_job(m, d, seed) for d in DIRECTIONS] for m in MODELS}

        seeds, changes = self.scale.stored_lm_seeds, self.grid.own_changes(extracts=False)
        return Experiment(self.scale, jobs, seeds, changes=changes)

    def methods(self) -> Experiment:
        """Table 1. The paper calls four gaps a lean, and BERT's other two lower than those."""

        def claim(study: Study, model: str, method: str, gap: float) -> Claim:
            text = f"{MODELS[model]} with {PARSERS[method].name}"
            note = _SAMPLE * ((model, method) == ("bert", "mart"))
            own = _claim(text, section="3.2", published=f"{gap:+.2f}", note=note)
            if model == "gpt2" or method == "mart":
                return self._over_seeds(study, own, model, method, int(np.sign(gap)))
            return self._over_seeds(study, replace(own, note=_LITTLE), model, method, None)

        table = published("li_table1")[["model", "method", "gap"]].to_numpy()
        return replace(self.models(), claims=lambda study: [claim(study, *row) for row in table])

    def models(self) -> Experiment:
        """Table 4: trees from the twins, and from the untrained model that both started as."""

        def jobs(seed: int) -> Jobs:
            own = (self.grid.extraction_job(m, seed, t) for t in (True, False) for m in MODELS)
            return {str(job.labels["condition"]): job for job in own}

        def claim(study: Study, model: str, sign: int) -> Claim:
            gap = published("li_table4").gap[model]
            own = _claim(f"{MODELS[model]} itself", published=f"{gap:+.2f}")
            return self._over_seeds(study, own, model, "hidden-dist", sign)

        def claims(study: Study) -> list[Claim]:
            return [claim(study, "bert", 0), claim(study, "gpt2", -1), claim(study, "lstm", 1)]

        seeds = self.scale.stored_lm_seeds
        return Experiment(self.scale, jobs, seeds, claims, changes=self.grid.own_changes())

    def pretrained(self, names: Sequence[str]) -> Experiment:
        """Trees from Hugging Face models, beside the stored ones. Only these are ever loaded."""

        def jobs(names: Sequence[str], asks_hub: bool, seed: int) -> Jobs:
            shown = [base_names(name) for name in names]  # two folders may both be called `final`
            shown = [f"{s} ({n})" if shown.count(s) > 1 else s for n, s in enumerate(shown, 1)]
            return {
                state + title: self.grid.pretrained_job(name, asks_hub, not state)
                for state in ("", "untrained ")
                for title, name in zip(shown, names, strict=True)
            }

        def claims(study: Study) -> list[Claim]:
            """Only MART's gap is not zero by construction, so only it gets a verdict."""
            rows, gold = self.by_model(study), self.grid.gold["test"]
            theirs = published("li_table1").set_index(["model", "method"]).gap["bert", "mart"]
            found = []
            for index, row in (
                rows[rows.trained & rows.gap.notna()].query("method == 'mart'").iterrows()
            ):
                claim = _claim(
                    f"{row.model} with MART", Interval(row.gap, row.low, row.high), section="3.2"
                )
                is_theirs = row.condition == STORED_PRETRAINED[0]
                about: dict[str, Any] = (
                    {"published": f"{theirs:+.2f}"} if is_theirs else {"paper": OURS}
                )
                claim = replace(claim, rows=[rows.loc[[index]]], note=_MIRROR, **about)
                found.append(self._leans(claim, 1, gold))
            return found

        latest = Deferred("the models' commits", partial(jobs, names, True, 0))

        def asked(seed: int) -> Jobs:
            # A dry run does not ask the hub which commit a name stands for.
            return latest.prepare() if latest.is_prepared else jobs(names, False, seed)

        stored = partial(jobs, STORED_PRETRAINED, False)
        return Experiment(self.scale, asked, 0, claims, stored, self.grid.own_changes(), [latest])

    def by_model(self, study: Study) -> pd.DataFrame:
        """Of `pretrained`: a named row for each model and method, with its mirror twin's gap."""
        rows = study.table("pretrained", **vars(self.scoring))
        numbers = {
            "f1": "original",
            "reversed": "reversed",
            "gap": "gap",
            "gap_low": "low",
            "gap_high": "high",
        }
        gaps = rows.reindex(columns=list(numbers)).rename(columns=numbers)
        rows = _named(rows.assign(**gaps.apply(pd.to_numeric, errors="coerce").astype(float)))
        rows["is_zero"] = (rows.low == 0) & (rows.high == 0)
        if self.language != ENGLISH:
            return rows
        theirs = published("li_table1").replace(
            {"model": {"bert": STORED_PRETRAINED[0], "gpt2": STORED_PRETRAINED[-1]}}
        )
        return rows.join(
            _as_published(theirs.set_index(["model", "method"])), on=["condition", "method"]
        )

    @staticmethod
    def real_maps() -> dict[str, Any]:
        """What bert-base-cased computes for the invented sentence, by the method that reads it."""
        (record,) = (
            own
            for own in own_records("laptop").values()
            if own.labels == {"condition": STORED_PRETRAINED[0], "changes": ""}
        )
        return {
            str(row["method"]): np.array(json.loads(str(row["map"])))
            for row in record.tables["example"]
        }

    def own_f1(self, study: Study, sample: str) -> pd.DataFrame:
        """Of `pretrained`: F1 and own F1 on `all` sentences, or on the `short` ones of impact."""
        rows = study.table("own", sample=sample, **vars(self.scoring))
        own = rows.reindex(columns=["own", "own_low", "own_high"])
        return _named(rows.assign(**own.apply(pd.to_numeric, errors="coerce").astype(float)))

    def by_seed(self, study: Study, models: Sequence[str], methods: Sequence[str]) -> pd.DataFrame:
        """A named row for each seed, model and method: trained first, and then untrained."""
        parts = []
        for state, method, model in product(("", "untrained "), methods, models):
            parser = f", {PARSERS[method].name}" if method in PARSERS else ""
            if len(rows := self._extracted(study, state + model, method)):
                parts.append(rows.assign(name=state + MODELS[model] + parser, trained=not state))
        theirs = pd.concat([published("li_table1"), published("li_table4").reset_index()])
        theirs = theirs.fillna({"method": "hidden-dist"}).set_index(["model", "method"])
        rows = pd.concat(parts, ignore_index=True)
        if self.language != ENGLISH:
            return rows
        return rows.join(_as_published(theirs), on=["condition", "method"])

    def baselines(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Of rows from `by_seed` or `over_seeds`: F1 on L, and on which sentences."""
        columns = {"name": "method", "sentences": "sentences", "left out": "left out"}
        columns |= {"original": "F1 on L", "own": "own F1", "random": "RANDOM", "right": "RIGHT-B"}
        rows = rows.assign(**{"left out": len(self.grid.gold["test"]) - rows.sentences})
        return rows.reindex(columns=list(columns)).rename(columns=columns).round(2)

    def random_row(self) -> pd.DataFrame:
        """The last row of Table 4: RANDOM's exact expectation on the test sentences."""
        gap = expected_gap("random", self.grid.gold["test"], self.scoring)
        theirs = _as_published(published("li_table4")).loc["random"]
        theirs = theirs if self.language == ENGLISH else {}
        return pd.DataFrame([gap]).assign(name="RANDOM", **theirs)

    def _extracted(self, study: Study, condition: str, method: str) -> pd.DataFrame:
        return study.table("extraction", condition=condition, method=method, **vars(self.scoring))

    def _over_seeds(
        self, study: Study, claim: Claim, model: str, method: str, sign: int | None
    ) -> Claim:
        rows = self._extracted(study, model, method)
        if len(rows):
            learned = gate(study.table("curves", condition=model), MODELS[model], model == "bert")
            claim = replace(
                claim, contrast=gap_over_seeds(rows), rows=[rows], draws=len(rows), gate=learned
            )
        return self._leans(claim, sign, self.grid.gold["test"])

    def _leans(self, claim: Claim, sign: int | None, gold: Gold) -> Claim:
        """To lean right is to have a gap on RIGHT-B's side of zero."""
        claim = replace(claim, text=f"{claim.text} {_LEANS[sign]}", measure=f"gap; {self.counted}")
        if (
            sign
            and claim.contrast is not None
            and expected_gap("right", gold, self.scoring).gap < 0
        ):
            claim, sign = replace(claim, note=f"{claim.note} {_TURNED}".strip()), -sign
        return self.in_english(replace(claim, rule=_RULES[sign]))

    def in_english(self, claim: Claim) -> Claim:
        """The paper makes it of English, so on another language it is a question of ours."""
        if self.language == ENGLISH:
            return claim
        text = f"{claim.text}, in {shown_name(self.treebank)}"
        note = f"{claim.note} {HOW_TO_SAY}".strip() if self.language == UNKNOWN else claim.note
        return replace(claim, text=text, paper=OURS, published="", note=note)

    # Random scores

    def parsers(self) -> Experiment:
        """Table 2: every parser on random scores, in each language."""

        def claims(study: Study) -> list[Claim]:
            signs = {"mart": 1, "coo": 1, "dist": 0, "attnspan": 0}
            leans = [self._in_english(study, PARSERS[n].name, n, s) for n, s in signs.items()]
            return [*leans, self._same_sign(study), self._german(study)]

        return self._by_chance("parsers", claims)

    def features(self) -> Experiment:
        """Table 3: every feature on random weights, in front of DIST, in each language."""

        def claims(study: Study) -> list[Claim]:
            return [
                self._in_english(study, f"the {weights} feature", f"{weights} {distance}", sign)
                for (weights, distance), sign in zip(FEATURES, (0, 1, 0), strict=True)
            ]

        return self._by_chance("features", claims)

    def by_language(self, study: Study) -> pd.DataFrame:
        """A named row for each language, parser or feature, and way to draw."""
        rows = self._chance(study).rename(columns={"condition": "language"})
        rows = rows.join(_as_published(_tables_2_and_3()), on=["name", "language"])
        names = [PARSERS[n].name if n in PARSERS else n.replace(" ", ", ") for n in rows.name]
        return rows.assign(name=names)

    def _chance(self, study: Study, **wanted: str) -> pd.DataFrame:
        """With no intervals where the sentences are too few."""
        rows = study.table("chance", **wanted)
        too_few = [own.name for own in self.languages if not own.gold.can_judge]
        rows.loc[rows.condition.isin(too_few), ["low", "high"]] = np.nan
        return rows

    @property
    def main(self) -> str:
        """The name of `treebank`'s language: English, or else the treebank's own."""
        return self.languages[0].name

    @property
    def _english(self) -> Gold:
        return self.languages[0].scored(self.keep_punctuation)

    def _by_chance(self, factor: str, claims: Callable[[Study], list[Claim]]) -> Experiment:
        jobs = {own.name: self.grid.chance_job(factor, own, self.scoring) for own in self.languages}
        changes = self.grid.own_changes(derived=self._english.derived)
        return Experiment(self.scale, lambda seed: jobs, claims=claims, changes=changes)

    def _in_english(self, study: Study, subject: str, name: str, sign: int) -> Claim:
        claim = _claim(subject, published=f"{_tables_2_and_3().gap[name, ENGLISH]:+.2f}")
        return self._leans(self._on_gap(study, claim, name, self.main), sign, self._english)

    def _german(self, study: Study) -> Claim:
        gap = _tables_2_and_3().gap["right", "German"]
        note = "RIGHT-B's gap. Its sign can depend on punctuation; see 3.3a."
        claim = _claim("German leans left", published=f"{gap:+.2f}", note=note)
        for language in ("German", "German (derived)", "German, derived"):
            if language in study.conditions:
                return self._on_gap(study, claim, "right", language)
        return claim

    def _same_sign(self, study: Study) -> Claim:
        """Judged by the language that comes closest to breaking it."""
        claim = _claim("MART's gap has RIGHT-B's sign in every language", published="in all three")

        def judged_in(language: str) -> tuple[tuple[bool, float], Claim]:
            mart, right = (self._on_gap(study, claim, n, language) for n in ("mart", "right"))
            rule = _RULES[sign := 1 if right.contrast.mean > 0 else -1]
            margin = min(sign * end for own in (mart, right) for end in own.contrast[1:])
            own = replace(
                mart,
                rule=rule if rule(right.contrast) == "holds" else lambda gap: "undecided",
                rows=[study.table("chance")],
                note=f"MART's gap in the closest case: {language}.",
            )
            return (rule(mart.contrast) != "reversed", margin), own

        if len(study.conditions) < 2:
            return claim
        return min(map(judged_in, study.conditions), key=lambda case: case[0])[1]

    def _on_gap(self, study: Study, claim: Claim, name: str, language: str) -> Claim:
        rows = self._chance(study, condition=language, name=name, draws=self.draws)
        gap = Interval(*rows[["gap", "low", "high"]].iloc[0])
        measure, draws = f"gap; {self.counted}", self.scale.random_seeds
        return replace(claim, contrast=gap, rows=[rows], measure=measure, draws=draws)


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    """With a pretrained `model`'s short name, its `way` to a tree, and whether it is `trained`."""
    methods = rows.get("method", rows.condition)
    model = [own.removeprefix("untrained ").rpartition("/")[2] for own in rows.condition]
    way = [PARSERS[own].name if own in PARSERS else "DIST on states" for own in methods]
    trained = np.array([not own.startswith("untrained ") for own in rows.condition], bool)
    names = [
        f"{'' if t else 'untrained '}{m}, {w}" for t, m, w in zip(trained, model, way, strict=True)
    ]
    return rows.assign(method=methods, model=model, way=way, trained=trained, name=names)


def _tables_2_and_3() -> pd.DataFrame:
    """By language and by our name for the row, which adds the distance to a feature."""
    rows = pd.concat([published("li_table2"), published("li_table3")])
    rows = rows.rename({weights: f"{weights} {distance}" for weights, distance in FEATURES})
    return rows.set_index("language", append=True)


def _as_published(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[list(_PUBLISHED)].rename(columns=_PUBLISHED)
