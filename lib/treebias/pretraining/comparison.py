"""Comparing models by their test perplexity: the experiment, its claims, and its tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from treebias.core.errors import InputError, unknown_name
from treebias.cost.telling import output_with_consent
from treebias.data.corpora.language import HOW_TO_SAY, UNKNOWN
from treebias.engine.jobs.deferred import deferred_inputs
from treebias.engine.study.claims import OURS, Claim, geometric_interval, percent_change, within
from treebias.engine.study.gates import gate
from treebias.engine.study.published import published
from treebias.engine.study.study import Experiment, Study
from treebias.engine.values import whole_number
from treebias.pretraining.arms import ARMS, NO_PRETRAINING, Run, arm_of
from treebias.pretraining.control_shapes import CONTROL_ENCODINGS, POSITIVE_CONTROL
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.gates import learned_structure, learned_text, learning
from treebias.pretraining.grid import Grid
from treebias.pretraining.shape_rules import CLOSED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAPER = "Ju et al."
ALIKE_PERCENT = 2.0

_NO_CROSSINGS = "No arcs cross in this treebank, and the paper puts arc's lead down to crossings."
_COLUMNS = {
    "perplexity": ("step", "split", "perplexity"),
    "structure": ("step", "split", "loss", "bound"),
    "closing": ("distance", "tokens", "correct", "copied"),
    "copying": ("step", "unseen", "seen"),
    "repeats": ("kind", "tokens", "loss"),
    "rates": ("rate", "perplexity", "chosen"),
}


def compare(
    grid: Grid,
    runs: Iterable[Run | Encoding | str],
    claims: Callable[[Study], Sequence[Claim]] = lambda study: (),
    stored_seeds: int | None = None,
) -> Experiment:
    """Pretrain, finetune and test each of these arms or runs, under its name as the condition."""
    by_name: dict[str, Run] = {}
    for given in runs:
        run = _as_run(given, grid)
        if by_name.setdefault(str(run), run) != run:
            raise InputError(
                f"Two runs with different settings are both called {run}. "
                "Give each a different note, as in Run(arm, note, changes)."
            )
    return Experiment(
        grid.scale,
        lambda seed: {name: grid.jobs(run, seed) for name, run in by_name.items()},
        stored_seeds or grid.scale.stored_seeds,
        claims,
        needs=deferred_inputs(grid.text_job),  # the length of training may depend on its size
    )


def _as_run(given: Run | Encoding | str, grid: Grid) -> Run:
    """Make a run of an arm. A name stands for the grid's arm of that name, if it has one."""
    if isinstance(given, Run):
        return given
    if isinstance(given, str) and (encoding := grid.arms.get(given)):
        return Run(encoding)
    return Run(given)


def beats(
    study: Study,
    run: Run | str,
    baseline: Run | str,
    text: str = "",
    grid: Grid | None = None,
    **about: Any,
) -> Claim:
    """Claim that `run` ends with a lower test perplexity than `baseline`.

    `about` holds further fields of the Claim. With the study's `grid`, stored results of the
    positive control count towards the gate too.
    """
    run_rows, baseline_rows = _tested(study, run), _tested(study, baseline)
    contrast = np.log(run_rows.perplexity.to_numpy() / baseline_rows.perplexity.to_numpy())
    requirements = [
        learned_text(study, _plainest_condition(study, baseline)),
        learned_structure(study, [str(run), str(baseline)]),
    ]
    about.setdefault("gate", gate(*requirements))
    about.setdefault("measure", "change in test perplexity, %")
    if arm_of(run) != NO_PRETRAINING and arm_of(baseline) == NO_PRETRAINING:
        about.setdefault("blind", _control_fails(study, run, baseline, grid))
    text = text or f"{run} beats {baseline}"
    return Claim(text, contrast, rows=[run_rows, baseline_rows], is_log_ratio=True, **about)


def _plainest_condition(study: Study, baseline: Run | str) -> str:
    """Name the condition that shows whether these settings can learn the text at all.

    That is a model without pretraining, preferably with the baseline's settings, if there is one.
    """
    candidates = [NO_PRETRAINING, str(baseline)]
    if isinstance(baseline, Run):
        candidates.insert(0, str(replace(baseline, arm=NO_PRETRAINING)))
    return next(condition for condition in candidates if condition in study.conditions)


def _control_fails(study: Study, run: Run | str, baseline: Run | str, grid: Grid | None) -> str:
    """Say why the positive control, with that run's settings, does not beat that baseline.

    If it does beat it, these settings can show a gain, and the answer is empty.
    """
    name = f"the positive control, {POSITIVE_CONTROL},"
    encoding = CONTROL_ENCODINGS[POSITIVE_CONTROL]
    control = replace(run, arm=encoding) if isinstance(run, Run) else Run(encoding)
    # A user's arm may have the control's name.
    is_replaced = grid is not None and grid.arms.get(POSITIVE_CONTROL, encoding) is not encoding
    if is_replaced or str(control) not in study.conditions:
        stored = Study(compare(grid.with_arms([]), [control, baseline])) if grid else None
        if stored is None or not stored.stored_seeds:
            return f"{name} was not run at these settings"
        study = stored
    change = percent_change(_tested(study, control).perplexity, _tested(study, baseline).perplexity)
    return "" if change.high < 0 else f"{name} shows no gain at these settings"


def replicate(grid: Grid, section: str) -> Experiment:
    """Compare all the grid's arms, with the claims on perplexity of the paper's section 4.1 or 4.2.

    A claim is made only if the grid has both its arms. An arm that is not the paper's has the
    claim that it beats no pretraining.
    """

    def claims(study: Study) -> list[Claim]:
        all_claims = _paper_claims(study, grid, section)
        if NO_PRETRAINING in grid.arms:
            further_arms = [arm for arm in grid.arms if arm not in ARMS]
            all_claims += [beats_no_pretraining(study, grid, arm, section) for arm in further_arms]
        return all_claims

    return compare(grid, grid.arms, claims)


def beats_no_pretraining(
    study: Study, grid: Grid, arm: str, section: str = "", baseline: Run | str = NO_PRETRAINING
) -> Claim:
    """Claim that an arm helps. The intervals of a user's arms are corrected together."""
    family = "" if arm in ARMS else "yours"
    return beats(study, arm, baseline, grid=grid, section=section, family=family, decimals=1)


def _paper_claims(study: Study, grid: Grid, section: str) -> list[Claim]:
    figure_4 = published("ju_figure4").perplexity  # one curve stands for both dependency arms
    in_paper: dict[str, Any] = {"paper": PAPER, "section": section, "decimals": 1}

    def claim(arm: str, baseline: str, text: str = "", **fields: Any) -> Claim | None:
        if arm not in grid.arms or baseline not in grid.arms:
            return None
        arms = [arm, baseline]
        first, second = (figure_4.get(name, figure_4["dependency"]) for name in arms)
        text = text or f"{arm} beats {baseline} in perplexity"
        fields.setdefault("published", f"about {first:g} vs {second:g}")
        about = in_paper | fields
        if "arc" in arms and not study.table("shape_rules", condition="arc").crossed.any():
            about["note"] = _NO_CROSSINGS
        return in_english(beats(study, arm, baseline, text, **about), grid, arms)

    if section == "4.2":
        return list(filter(None, [claim("nested", "random"), claim("constituency", "nested")]))
    alike = "arc and depth are alike in perplexity"
    tested = [
        claim("constituency", "random"),
        claim("arc", "random"),
        claim("depth", "random"),
        claim("arc", "constituency"),
        claim("depth", "constituency"),
        claim("arc", "depth", alike, rule=within(ALIKE_PERCENT), published="no figure given"),
    ]
    claims = list(filter(None, tested))
    if all(tested):  # only a rerun of the whole section has to name what it leaves untested
        crossings = Claim(
            "crossing arcs explain arc's lead over constituency",
            published="suggested, not tested",
            note="pretraining/5_open_questions makes arcs cross, to see if that helps.",
            **in_paper,
        )
        claims.append(crossings)
    return claims


def in_english(claim: Claim, grid: Grid, arms: Sequence[str]) -> Claim:
    """Turn a claim of the paper's into a question of ours, unless its corpora are English."""
    foreign = grid.foreign(arms)
    if not foreign:
        return claim
    text = f"{claim.text}, with {' and '.join(foreign)}"
    note = claim.note
    if UNKNOWN in foreign.values():
        note = f"{note} {HOW_TO_SAY}".strip()
    return replace(claim, text=text, paper=OURS, published="", note=note)


def _tested(study: Study, run: Run | str) -> pd.DataFrame:
    """Give the rows with a run's test perplexity, one for each seed."""
    if str(run) not in study.conditions:
        raise unknown_name("arm", str(run), study.conditions)
    return study.table("perplexity", condition=str(run), split="test")


@dataclass(frozen=True, repr=False)
class Comparison:
    """This shows a study of `compare` as tidy tables, whose `source` says where a row is from."""

    study: Study

    def __repr__(self) -> str:
        table = self.table()[["condition", "perplexity", "low", "high"]]
        return f"{self.basis}\n{table.round(1).to_string(index=False)}"

    @property
    def arms(self) -> list[str]:
        return self.study.conditions

    @property
    def seeds(self) -> list[int]:
        return self.study.seeds

    @property
    def basis(self) -> str:
        return self.study.basis("perplexity")

    @property
    def perplexity(self) -> pd.DataFrame:
        return self._table("perplexity")

    @property
    def structure(self) -> pd.DataFrame:
        return self._table("structure")

    @property
    def closing(self) -> pd.DataFrame:
        return self._table("closing")

    @property
    def copying(self) -> pd.DataFrame:
        """Give the loss on passages that are `unseen`, or were just `seen`, if `text_probes`."""
        return self._table("copying")

    @property
    def repeats(self) -> pd.DataFrame:
        """Give the test loss on tokens that repeat a pair and on the others, if `text_probes`."""
        return self._table("repeats")

    @property
    def rates(self) -> pd.DataFrame:
        """Give the learning rates that were tried for finetuning, if any. All seeds share them."""
        rows = self._table("rates", seed=self.seeds[0]).drop(columns="seed")
        return rows.assign(perplexity=pd.to_numeric(rows.perplexity))  # NaN if it diverged

    def test_perplexity(self, arm: Run | str) -> list[float]:
        """Give an arm's test perplexity on each of the `seeds`, in that order."""
        return list(_tested(self.study, arm).perplexity)

    def summary(self) -> pd.DataFrame:
        """Give each arm's test perplexity as the geometric mean over seeds, with a 95% interval."""
        rows = [(arm, *geometric_interval(self.test_perplexity(arm))) for arm in self.arms]
        return pd.DataFrame(rows, columns=["condition", "perplexity", "low", "high"])

    def yardsticks(self, split: str = "test") -> pd.DataFrame:
        """Give the perplexity of the n-gram baselines, as geometric means over seeds.

        They are fitted on the tokens that the arms read, and again on all the text.
        """
        rows = self.study.table("yardsticks", split=split)
        rows = rows.drop_duplicates(["job", "model", "tokens"])  # the arms share them
        by_model = rows.groupby(["tokens", "model"]).perplexity
        means = by_model.agg(lambda perplexities: geometric_interval(perplexities).mean)
        return means.reset_index()[["model", "tokens", "perplexity"]]

    def table(self) -> pd.DataFrame:
        """Give the `summary` with a column for each seed, and below it the n-gram baselines."""
        tested = self.study.table("perplexity", split="test")
        by_seed = tested.pivot(index="condition", columns="seed", values="perplexity")
        arms = self.summary().join(by_seed.add_prefix("seed "), on="condition")
        ngrams = self.yardsticks()
        names = [f"{ngram.model}, on {ngram.tokens:,} tokens" for ngram in ngrams.itertuples()]
        below = pd.DataFrame({"condition": names, "perplexity": ngrams.perplexity})
        return pd.concat([arms, below], ignore_index=True)

    def learning(self) -> pd.DataFrame:
        """Tell whether each pretrained arm has learned its structure.

        It has if its `model` has come half way from a `simple rule` to the `best possible` score.
        """
        table = learning(self.study)
        table = table.replace({"measure": {CLOSED: "non-adjacent brackets closed, %"}})
        return table.rename(columns={"easy": "simple rule", "best": "best possible"})

    def differences(self, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """Tell by how many percent the first arm's test perplexity is higher, paired by seed."""
        rows = []
        for arm, baseline in pairs:
            change = percent_change(self.test_perplexity(arm), self.test_perplexity(baseline))
            rows.append((arm, baseline, *change))
        return pd.DataFrame(rows, columns=["condition", "against", "change %", "low", "high"])

    def closed(self, guess: str = "correct") -> pd.DataFrame:
        """Give the percent of closing tokens that are right, by arm and distance, over all seeds.

        The last column is `all beyond 1`. The guess `copied` is that the last token repeats.
        """
        rows = self.closing
        columns = {}
        for nearest, at_distance in rows.groupby("distance"):  # each reaches to below twice that
            name = "1" if nearest == 1 else f"{nearest}-{2 * nearest - 1}"
            columns[name] = _percent_right(at_distance, guess)
        columns["all beyond 1"] = _percent_right(rows[rows.distance > 1], guess)
        return pd.DataFrame(columns, pd.Index(rows.condition.unique(), name="condition"))

    def plot(self, column: bool = False) -> "Figure":
        """Draw the paper's Figure 4. With `column`, it is laid out for one column of a paper."""
        from treebias.pretraining.figures import figure_4
        from treebias.show.manuscript import drawn

        return drawn(lambda: figure_4(self), column)

    def model(self, arm: str, seed: int = 0, finetuned: bool = True) -> Path:
        """Give a model's folder, after finetuning or before. None is stored, so this may train."""
        last_jobs = dict(self.study.jobs(whole_number("seed", seed, least=0)))
        if arm not in last_jobs:
            raise unknown_name("arm", arm, last_jobs)
        finetuning = last_jobs[arm]
        if finetuned:
            return output_with_consent(finetuning)
        if "pretrained" not in finetuning.parents:
            raise InputError(f"The arm {arm!r} is not pretrained. Ask for its finetuned model.")
        return output_with_consent(finetuning.parents["pretrained"])

    def drift(self) -> pd.DataFrame:
        """Set each number from this machine beside the stored one of the same settings and seed."""
        return self.study.drift.query("status != 'new'")

    def _table(self, name: str, **wanted: object) -> pd.DataFrame:
        columns = ["condition", "seed", *_COLUMNS[name], "source"]
        return self.study.table(name, **wanted).reindex(columns=columns)


def _percent_right(closing: pd.DataFrame, guess: str) -> pd.Series:
    sums = closing.groupby("condition")[[guess, "tokens"]].sum()
    return 100 * sums[guess] / sums.tokens
