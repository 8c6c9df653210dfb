"""Defining Li et al.'s experiments, each with its claims. Gaps are in points of F1."""

import json
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from treebias.branching.exact import expected_gap
from treebias.branching.gold import CEILING, DIRECTIONS, Gold, binarised
from treebias.branching.grid import FEATURES, MODELS, ModelGrid
from treebias.branching.languages import Language, load_languages, shown_name
from treebias.branching.scores import Scores
from treebias.branching.seeds import MARGIN, gap_over_seeds, gate
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring
from treebias.data.corpora.language import ENGLISH, HOW_TO_SAY, UNKNOWN, language_of
from treebias.data.corpora.treebanks import TreebankSource
from treebias.engine.jobs.deferred import Deferred
from treebias.engine.study.claims import OURS, Claim, Interval, above_zero, below_zero, within
from treebias.engine.study.published import published
from treebias.engine.study.store import records_in_store
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.engine.values import base_names
from treebias.presets.scales import Scale

_REAL_BERT, _REAL_GPT2 = "google-bert/bert-base-cased", "openai-community/gpt2"
STORED_PRETRAINED = (
    _REAL_BERT,
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    _REAL_GPT2,
    "EleutherAI/pythia-70m",
    "HuggingFaceTB/SmolLM2-135M",
)
_TOKEN_REVERSAL_SEEDS = 5

# A claim's sign is 1 for a bias to the right, -1 to the left, 0 for none, and None for a small one.
_LEANS = {1: "leans right", -1: "leans left", 0: "has no bias", None: "leans little"}
_RULES = {1: above_zero, -1: below_zero, 0: within(MARGIN), None: within(4.41)}
_LITTLE = "Within 4.41 points of zero, which is the smallest gap that the paper calls a bias."
_SAMPLE = "On a sample of short sentences."
_MIRROR = "Measured with a mirror twin, which tests the method and not the model."
_TURNED = "RIGHT-B's gap is negative on these trees, so a lean to the right gives a gap below zero."
_OWN_F1 = ["own", "own_low", "own_high"]
_PUBLISHED = {"original": "published L", "reversed": "published L′", "gap": "published"}

_claim = partial(Claim, paper="Li et al.", section="3.3")


@dataclass(frozen=True)
class Experiments:
    """This builds Li et al.'s experiments, and sets their results beside the paper's."""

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
        """Take the options from a notebook's parameters, and ignore its other parameters."""
        names = [option.name for option in fields(cls)]
        return cls(**{name: parameters[name] for name in names if name in parameters})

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
        """Say how brackets are counted, for captions."""
        return self.scoring.title(self.keep_punctuation)

    @property
    def draws(self) -> str:
        """Say how the random numbers of L′ relate to those of L."""
        return "mirrored" if self.mirrored else "independent"

    # Trained models

    def twins(self) -> Experiment:
        """Define the training of each model on L and on L′."""

        def jobs(seed: int) -> Jobs:
            return {
                model: [self.grid.training_job(model, direction, seed) for direction in DIRECTIONS]
                for model in MODELS
            }

        seeds, changes = self.scale.stored_lm_seeds, self.grid.unusual_options(extracts=False)
        return Experiment(self.scale, jobs, seeds, changes=changes)

    def methods(self) -> Experiment:
        """Define Table 1. The paper calls four of its gaps a bias, and BERT's other two smaller."""

        def claim_on(study: Study, model: str, method: str, gap: float) -> Claim:
            subject = f"{MODELS[model]} with {PARSERS[method].name}"
            claim = _claim(subject, section="3.2", published=f"{gap:+.2f}")
            if model == "bert" and method != "mart":
                return self._over_seeds(study, replace(claim, note=_LITTLE), model, method, None)
            if model == "bert":
                claim = replace(claim, note=_SAMPLE)
            return self._over_seeds(study, claim, model, method, int(np.sign(gap)))

        table = published("li_table1")[["model", "method", "gap"]].to_numpy()

        def claims(study: Study) -> list[Claim]:
            return [claim_on(study, model, method, gap) for model, method, gap in table]

        return replace(self.models(), claims=claims)

    def models(self) -> Experiment:
        """Define Table 4, on the trees of the twins and of their shared initialisation."""

        def jobs(seed: int) -> Jobs:
            by_condition = {}
            for trained, model in product((True, False), MODELS):
                job = self.grid.extraction_job(model, seed, trained)
                by_condition[str(job.labels["condition"])] = job
            return by_condition

        def claim_on(study: Study, model: str, sign: int) -> Claim:
            gap = published("li_table4").gap[model]
            claim = _claim(f"{MODELS[model]} itself", published=f"{gap:+.2f}")
            return self._over_seeds(study, claim, model, "hidden-dist", sign)

        def claims(study: Study) -> list[Claim]:
            signs = {"bert": 0, "gpt2": -1, "lstm": 1}
            return [claim_on(study, model, sign) for model, sign in signs.items()]

        seeds = self.scale.stored_lm_seeds
        return Experiment(self.scale, jobs, seeds, claims, changes=self.grid.unusual_options())

    def token_reversal(self, trains: bool = True) -> Experiment:
        """Define our test of why GPT-2 has a gap: its twin reads each word's tokens backwards too.

        Unless it `trains`, only what is stored is shown.
        """

        def jobs(seed: int) -> Jobs:
            both = [self.grid.token_reversal_job(seed, trained) for trained in (True, False)]
            return {str(job.labels["condition"]): job for job in both}

        seeds = min(_TOKEN_REVERSAL_SEEDS, self.scale.stored_lm_seeds)
        changes = self.grid.unusual_options()
        if trains:
            return Experiment(self.scale, jobs, seeds, changes=changes)
        return Experiment(self.scale, lambda seed: {}, seeds, if_stored=jobs, changes=changes)

    def pretrained(self, names: Sequence[str], whole_sentences: bool = False) -> Experiment:
        """Define the extraction of trees from these Hugging Face models.

        With `whole_sentences`, their impact is measured on every test sentence, which takes hours.
        The results of `STORED_PRETRAINED` are shown beside theirs, but those are never loaded.
        """

        def jobs(names: Sequence[str], asks_hub: bool, whole: Container[str]) -> Jobs:
            by_condition = {}
            for trained in (True, False):
                for title, name in zip(_titles(names), names, strict=True):
                    job = self.grid.pretrained_job(
                        name, asks_hub, trained, trained and name in whole
                    )
                    by_condition[_marked(title, trained)] = job
            return by_condition

        def claims(study: Study) -> list[Claim]:
            """Judge MART alone, because the other methods' gaps are zero by construction."""
            rows, gold = self.by_model(study), self.grid.gold["test"]
            paper_gap = published("li_table1").set_index(["model", "method"]).gap["bert", "mart"]
            judged = rows[rows.trained & rows.gap.notna() & (rows.method == "mart")]
            on_mart = []
            for index, row in judged.iterrows():
                gap = Interval(row.gap, row.low, row.high)
                claim = _claim(f"{row.model} with MART", gap, section="3.2")
                note = _MIRROR if row.sentences == len(gold) else f"{_MIRROR} {_SAMPLE}"
                claim = replace(claim, rows=[rows.loc[[index]]], note=note)
                if row.condition == _REAL_BERT:
                    claim = replace(claim, published=f"{paper_gap:+.2f}")
                else:
                    claim = replace(claim, paper=OURS)
                on_mart.append(self._leans(claim, 1, gold))
            return on_mart

        whole = names if whole_sentences else ()
        latest = Deferred("the models' commits", partial(jobs, names, True, whole))

        def asked(seed: int) -> Jobs:
            # A dry run does not ask the hub which commit a name stands for.
            return latest.prepare() if latest.is_prepared else jobs(names, False, whole)

        def stored(seed: int) -> Jobs:
            not_asked = [name for name in STORED_PRETRAINED if name not in names]
            return jobs(not_asked, False, [_REAL_BERT])

        return Experiment(
            self.scale, asked, 0, claims, stored, self.grid.unusual_options(), [latest]
        )

    def by_model(self, study: Study) -> pd.DataFrame:
        """Give a named row for each `pretrained` model and method, with its gap and own F1."""
        rows = study.table("pretrained", **vars(self.scoring))
        as_in_an_audit = {
            "f1": "original",
            "low": "original_low",
            "high": "original_high",
            "reversed": "reversed",
            "gap": "gap",
            "gap_low": "low",
            "gap_high": "high",
        }
        scores = _numbers(rows, list(as_in_an_audit)).rename(columns=as_in_an_audit)
        identity = ["job", "method", "sentences"]
        own_f1 = study.table("own", **vars(self.scoring)).reindex(columns=identity + _OWN_F1)
        own_f1 = rows.reindex(columns=identity).merge(own_f1.drop_duplicates(identity), how="left")
        rows = _named(rows.assign(**scores, **_numbers(own_f1, _OWN_F1)))
        rows["is_zero"] = (rows.low == 0) & (rows.high == 0)
        if self.language != ENGLISH:
            return rows
        real_names = {"bert": _REAL_BERT, "gpt2": _REAL_GPT2}
        table_1 = published("li_table1").replace({"model": real_names})
        table_1 = table_1.set_index(["model", "method"])
        return rows.join(_as_published(table_1), on=["condition", "method"])

    @staticmethod
    def real_maps() -> dict[str, Any]:
        """Give what bert-base-cased computes for the invented sentence, for each method."""
        labels = {"condition": _REAL_BERT, "changes": ""}
        [record] = [
            record for record in records_in_store("laptop").values() if record.labels == labels
        ]
        return {
            str(row["method"]): np.array(json.loads(str(row["map"])))
            for row in record.tables["example"]
        }

    def by_length(self, study: Study, condition: str) -> pd.DataFrame:
        """Give one `pretrained` model's scores by band of sentence lengths, for each `way`.

        The last way is the gold trees made binary, which is the best that any method could do.
        """
        rows = study.table("lengths", condition=condition, **vars(self.scoring))
        ceiling = pd.DataFrame(self.ceiling.by_length()).assign(way=CEILING)
        numbers = _numbers(rows, list(ceiling.columns.drop(["words", "way"])))
        return pd.concat([_named(rows.assign(**numbers)), ceiling], ignore_index=True)

    @cached_property
    def ceiling(self) -> Scores:
        """These are the scores of the gold test trees, once they are made binary."""
        gold = self.grid.gold["test"]
        return Scores.of(gold, [binarised(gold.brackets)], self.scoring)

    def paired_tests(self, study: Study, condition: str, measure: str) -> pd.DataFrame:
        """Compare every two of one `pretrained` model's methods, by `F1 on L` or by `own F1`.

        The p values are corrected for the number of pairs, by Holm's method.
        """
        rows = study.table("paired", condition=condition, measure=measure, **vars(self.scoring))
        rows = rows.reindex(columns=["method", "against", "difference", "low", "high", "p"])
        rows = rows.sort_values("p", kind="stable")
        corrected = (rows.p * np.arange(len(rows), 0, -1)).cummax().clip(upper=1)
        ways = {column: rows[column].map(_way) for column in ("method", "against")}
        return rows.assign(**ways, p=corrected).sort_index()

    def by_seed(self, study: Study, models: Sequence[str], methods: Sequence[str]) -> pd.DataFrame:
        """Give a named row for each seed, model and method, with the trained models first."""
        parts = []
        for trained, method, model in product((True, False), methods, models):
            name = _marked(MODELS[model], trained)
            if method in PARSERS:
                name += f", {PARSERS[method].name}"
            rows = self._extracted(study, _marked(model, trained), method)
            if len(rows):
                parts.append(rows.assign(name=name, trained=trained))
        rows = pd.concat(parts, ignore_index=True)
        if self.language != ENGLISH:
            return rows
        return rows.join(_as_published(_tables_1_and_4()), on=["condition", "method"])

    def baselines(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Tabulate F1 on L beside the baselines', from the rows of `by_seed` or `over_seeds`."""
        headings = {
            "name": "method",
            "sentences": "sentences",
            "left out": "left out",
            "original": "F1 on L",
            "own": "own F1",
            "random": "RANDOM",
            "right": "RIGHT-B",
        }
        rows = rows.assign(**{"left out": len(self.grid.gold["test"]) - rows.sentences})
        return rows.reindex(columns=list(headings)).rename(columns=headings).round(2)

    def random_row(self) -> pd.DataFrame:
        """Give the last row of Table 4, which is RANDOM's exact expectation on the test trees."""
        gap = expected_gap("random", self.grid.gold["test"], self.scoring)
        row = pd.DataFrame([gap]).assign(name="RANDOM")
        if self.language != ENGLISH:
            return row
        return row.assign(**_as_published(published("li_table4")).loc["random"])

    def _extracted(self, study: Study, condition: str, method: str) -> pd.DataFrame:
        return study.table("extraction", condition=condition, method=method, **vars(self.scoring))

    def _over_seeds(
        self, study: Study, claim: Claim, model: str, method: str, sign: int | None
    ) -> Claim:
        """Rest a claim on a trained model's gap over all its seeds, if any have been run."""
        rows = self._extracted(study, model, method)
        if len(rows):
            learned = gate(study.table("curves", condition=model), MODELS[model], model == "bert")
            claim = replace(
                claim, contrast=gap_over_seeds(rows), rows=[rows], draws=len(rows), gate=learned
            )
        return self._leans(claim, sign, self.grid.gold["test"])

    def _leans(self, claim: Claim, sign: int | None, gold: Gold) -> Claim:
        """Complete a claim with the direction of its bias, and with the rule that judges it.

        A bias to the right is a gap on the same side of zero as RIGHT-B's.
        """
        claim = replace(claim, text=f"{claim.text} {_LEANS[sign]}", measure=f"gap; {self.counted}")
        was_run = claim.contrast is not None
        if sign and was_run and expected_gap("right", gold, self.scoring).gap < 0:
            claim = replace(claim, note=f"{claim.note} {_TURNED}".strip())
            sign = -sign
        return self.in_english(replace(claim, rule=_RULES[sign]))

    def in_english(self, claim: Claim) -> Claim:
        """Turn the paper's claim on English into a question of ours, if the language is another."""
        if self.language == ENGLISH:
            return claim
        text = f"{claim.text}, in {shown_name(self.treebank)}"
        note = f"{claim.note} {HOW_TO_SAY}".strip() if self.language == UNKNOWN else claim.note
        return replace(claim, text=text, paper=OURS, published="", note=note)

    # Random scores

    def parsers(self) -> Experiment:
        """Define Table 2, which tests every parser on random scores in each language."""

        def claims(study: Study) -> list[Claim]:
            signs = {"mart": 1, "coo": 1, "dist": 0, "attnspan": 0}
            on_parsers = [
                self._on_main_language(study, PARSERS[name].name, name, sign)
                for name, sign in signs.items()
            ]
            return [*on_parsers, self._same_sign(study), self._german(study)]

        return self._by_chance("parsers", claims)

    def features(self) -> Experiment:
        """Define Table 3, which tests every feature on random activations, in front of DIST."""

        def claims(study: Study) -> list[Claim]:
            signs = {"hidden": 0, "prefix-attention": 1, "full-attention": 0}
            return [
                self._on_main_language(
                    study, f"the {kind} feature", f"{kind} {distance}", signs[kind]
                )
                for kind, distance in FEATURES
            ]

        return self._by_chance("features", claims)

    def by_language(self, study: Study) -> pd.DataFrame:
        """Give a named row for each language, each parser or feature, and each way to draw."""
        rows = self._chance(study).rename(columns={"condition": "language"})
        rows = rows.join(_as_published(_tables_2_and_3()), on=["name", "language"])
        names = [
            PARSERS[name].name if name in PARSERS else name.replace(" ", ", ") for name in rows.name
        ]
        return rows.assign(name=names)

    @property
    def main(self) -> str:
        """Name the language of `treebank`, which is English or else is called by the treebank."""
        return self.languages[0].name

    @property
    def _main_gold(self) -> Gold:
        return self.languages[0].scored(self.keep_punctuation)

    def _chance(self, study: Study, **wanted: str) -> pd.DataFrame:
        """Give the gaps on random numbers, with no interval where the sentences are too few."""
        rows = study.table("chance", **wanted)
        too_few = [language.name for language in self.languages if not language.gold.can_judge]
        rows.loc[rows.condition.isin(too_few), ["low", "high"]] = np.nan
        return rows

    def _by_chance(self, factor: str, claims: Callable[[Study], list[Claim]]) -> Experiment:
        jobs = {
            language.name: self.grid.chance_job(factor, language, self.scoring)
            for language in self.languages
        }
        changes = self.grid.unusual_options()
        return Experiment(self.scale, lambda seed: jobs, claims=claims, changes=changes)

    def _on_main_language(self, study: Study, subject: str, name: str, sign: int) -> Claim:
        """Make the claim that the parser or feature of this `name` has a bias of this sign."""
        claim = _claim(subject, published=f"{_tables_2_and_3().gap[name, ENGLISH]:+.2f}")
        return self._leans(self._on_gap(study, claim, name, self.main), sign, self._main_gold)

    def _german(self, study: Study) -> Claim:
        gap = _tables_2_and_3().gap["right", "German"]
        note = "RIGHT-B's gap. Its sign can depend on punctuation; see 3.3a."
        claim = _claim("German leans left", published=f"{gap:+.2f}", note=note)
        for language in ("German", "German (derived)", "German, derived"):
            if language in study.conditions:
                return self._on_gap(study, claim, "right", language)
        return claim

    def _same_sign(self, study: Study) -> Claim:
        """Make the claim on every language, and judge it by the one that is nearest to failing."""
        claim = _claim("MART's gap has RIGHT-B's sign in every language", published="in all three")
        if len(study.conditions) < 2:
            return claim

        claims, safety = {}, {}
        for language in study.conditions:
            mart = self._on_gap(study, claim, "mart", language)
            right = self._on_gap(study, claim, "right", language)
            sign = 1 if right.contrast.mean > 0 else -1
            rule = _RULES[sign]
            ends = [mart.contrast.low, mart.contrast.high, right.contrast.low, right.contrast.high]
            is_standing = rule(mart.contrast) != "reversed"
            safety[language] = (is_standing, min(sign * end for end in ends))
            claims[language] = replace(
                mart,
                # If RIGHT-B's gap has no clear sign, MART's has nothing to agree with.
                rule=rule if rule(right.contrast) == "holds" else lambda gap: "undecided",
                rows=[study.table("chance")],
                note=f"MART's gap in the closest case: {language}.",
            )
        return claims[min(safety, key=safety.__getitem__)]

    def _on_gap(self, study: Study, claim: Claim, name: str, language: str) -> Claim:
        """Rest a claim on the gap that one parser or feature has in one language."""
        rows = self._chance(study, condition=language, name=name, draws=self.draws)
        gap = Interval(*rows[["gap", "low", "high"]].iloc[0])
        measure, draws = f"gap; {self.counted}", self.scale.random_seeds
        return replace(claim, contrast=gap, rows=[rows], measure=measure, draws=draws)


def _marked(name: str, trained: bool) -> str:
    return name if trained else f"untrained {name}"


def _titles(names: Sequence[str]) -> list[str]:
    """Cut paths to their last part, and number any that then agree, such as two called `final`."""
    short_names = [base_names(name) for name in names]
    return [
        f"{name} ({number})" if short_names.count(name) > 1 else name
        for number, name in enumerate(short_names, 1)
    ]


def _numbers(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Give these columns as floats, with NaN where a cell is blank or a column is missing."""
    return rows.reindex(columns=columns).apply(pd.to_numeric, errors="coerce").astype(float)


def _way(method: str) -> str:
    return PARSERS[method].name if method in PARSERS else "DIST on states"


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each pretrained `model`'s short name, its `way` to a tree, and if it is `trained`."""
    methods = rows.get("method", rows.condition)  # a table without rows has no such column
    trained = np.array([not name.startswith("untrained ") for name in rows.condition], bool)
    models = [name.removeprefix("untrained ").rpartition("/")[2] for name in rows.condition]
    ways = [_way(method) for method in methods]
    names = [
        _marked(f"{model}, {way}", is_trained)
        for model, way, is_trained in zip(models, ways, trained, strict=True)
    ]
    return rows.assign(method=methods, model=models, way=ways, trained=trained, name=names)


def _tables_1_and_4() -> pd.DataFrame:
    """Give the paper's results on models, by model and method. Table 4 has DIST on states."""
    rows = pd.concat([published("li_table1"), published("li_table4").reset_index()])
    return rows.fillna({"method": "hidden-dist"}).set_index(["model", "method"])


def _tables_2_and_3() -> pd.DataFrame:
    """Give the paper's results on random numbers, by our name for the row and by language."""
    rows = pd.concat([published("li_table2"), published("li_table3")])
    rows = rows.rename({kind: f"{kind} {distance}" for kind, distance in FEATURES})
    return rows.set_index("language", append=True)


def _as_published(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[list(_PUBLISHED)].rename(columns=_PUBLISHED)
