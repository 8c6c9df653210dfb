"""Comparing models by their test perplexity: the Experiment, its Claims, and its public face."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from treebias.core.errors import InputError, unknown_name
from treebias.data.corpora.language import HOW_TO_SAY, UNKNOWN
from treebias.engine.jobs.scheduler import output_of
from treebias.engine.study.claims import OURS, Claim, geometric_interval, percent_change, within
from treebias.engine.study.published import published
from treebias.engine.study.study import Experiment, Study
from treebias.engine.values import whole_number
from treebias.pretraining.arms import ARMS, NO_PRETRAINING, Run
from treebias.pretraining.control_shapes import CONTROL_ENCODINGS, POSITIVE_CONTROL
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.gates import gate, learning, unlearned_text
from treebias.pretraining.grid import Grid
from treebias.pretraining.statistics import crossings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAPER = "Ju et al."
ALIKE_PERCENT = 2.0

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
    named: dict[str, Run] = {}
    for run in (_as_run(given, grid) for given in runs):
        if named.setdefault(str(run), run) != run:
            raise InputError(f"two runs with other settings are both called {run}")
    return Experiment(
        grid.scale,
        lambda seed: {name: grid.jobs(run, seed) for name, run in named.items()},
        stored_seeds or grid.scale.stored_seeds,
        claims,
    )


def _as_run(given: Run | Encoding | str, grid: Grid) -> Run:
    """A name stands for the grid's own arm, if it has one of that name."""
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
    """That `run` ends with the lower test perplexity. `about` holds further fields of the Claim.

    With the study's `grid`, stored results of the positive control count towards the gate too.
    """
    rows = [_tested(study, own) for own in (run, baseline)]
    contrast = np.log(rows[0].perplexity.to_numpy() / rows[1].perplexity.to_numpy())
    # The model without pretraining shows what the recipe can learn, if the study has one.
    alike = replace(baseline, arm=NO_PRETRAINING) if isinstance(baseline, Run) else NO_PRETRAINING
    plain = next(own for own in (alike, NO_PRETRAINING, baseline) if str(own) in study.conditions)
    unlearned = unlearned_text(study, str(plain))
    about.setdefault("gate", gate(study, [str(run), str(baseline)], unlearned))
    about.setdefault("measure", "change in test perplexity, %")
    if _is_pretrained(run) and not _is_pretrained(baseline):
        about.setdefault("blind", _control_fails(study, run, baseline, grid))
    return Claim(text or f"{run} beats {baseline}", contrast, rows=rows, is_log_ratio=True, **about)


def _is_pretrained(run: Run | str) -> bool:
    name = run.name if isinstance(run, Run) else run.partition(",")[0]
    return name != NO_PRETRAINING


def _control_fails(study: Study, run: Run | str, baseline: Run | str, grid: Grid | None) -> str:
    """Say why the positive control, with that run's settings, does not beat that baseline.

    If it does beat it, these settings can show a gain, and the answer is empty.
    """
    name = f"the positive control, {POSITIVE_CONTROL},"
    ours = CONTROL_ENCODINGS[POSITIVE_CONTROL]
    control = replace(run, arm=ours) if isinstance(run, Run) else Run(ours)
    is_ours = not grid or grid.arms.get(POSITIVE_CONTROL, ours) is ours
    if not (is_ours and str(control) in study.conditions):
        stored = grid and Study(compare(grid.with_arms([]), [control, baseline]))
        if not stored or not stored.stored_seeds:
            return f"{name} was not run at these settings"
        study = stored
    change = percent_change(_tested(study, control).perplexity, _tested(study, baseline).perplexity)
    return "" if change.high < 0 else f"{name} shows no gain at these settings"


def replicate(grid: Grid, section: str) -> Experiment:
    """All the grid's arms, with the claims on perplexity of the paper's section 4.1 or 4.2.

    An arm that is not the paper's has the claim that it beats no pretraining.
    """

    def claims(study: Study) -> list[Claim]:
        yours = [arm for arm in grid.arms if arm not in ARMS and NO_PRETRAINING in grid.arms]
        about: dict[str, Any] = {"section": section, "family": "yours", "decimals": 1}
        return _paper_claims(study, grid, section) + [
            beats(study, arm, NO_PRETRAINING, grid=grid, **about) for arm in yours
        ]

    return compare(grid, grid.arms, claims)


def _paper_claims(study: Study, grid: Grid, section: str) -> list[Claim]:
    ends = published("ju_figure4").perplexity  # one curve stands for both dependency arms
    about: dict[str, Any] = {"paper": PAPER, "section": section, "decimals": 1}

    def claim(arm: str, baseline: str, text: str = "", **own: Any) -> Claim:
        first, second = (ends.get(name, ends["dependency"]) for name in (arm, baseline))
        text = text or f"{arm} beats {baseline} in perplexity"
        own = about | {"published": f"about {first:g} vs {second:g}"} | own
        if {arm, baseline} - set(grid.arms):
            return Claim(text, **own)
        found = beats(study, arm, baseline, text, note=_caveat(grid, [arm, baseline]), **own)
        return in_english(found, grid, [arm, baseline])

    if section == "4.2":
        return [claim("nested", "random"), claim("constituency", "nested")]
    alike = "arc and depth are alike in perplexity"
    return [
        claim("constituency", "random"),
        claim("arc", "random"),
        claim("depth", "random"),
        claim("arc", "constituency"),
        claim("depth", "constituency"),
        claim("arc", "depth", alike, rule=within(ALIKE_PERCENT), published="no figure given"),
        Claim(
            "crossing arcs explain arc's lead over constituency",
            published="suggested, not tested",
            note="pretraining/5_open_questions makes arcs cross, to see if that helps.",
            **about,
        ),
    ]


def in_english(claim: Claim, grid: Grid, arms: Sequence[str]) -> Claim:
    """The paper makes it of English, so on another language it is a question of ours."""
    if not (foreign := grid.foreign(arms)):
        return claim
    text = f"{claim.text}, with {' and '.join(foreign)}"
    note = f"{claim.note} {HOW_TO_SAY}".strip() if UNKNOWN in foreign.values() else claim.note
    return replace(claim, text=text, paper=OURS, published="", note=note)


def _caveat(grid: Grid, arms: Sequence[str]) -> str:
    """The note on any claim about these arms."""
    if "arc" not in arms or crossings(grid.shapes("arc")).any():
        return ""
    return "No arcs cross in this treebank, and the paper puts arc's lead down to crossings."


@dataclass(frozen=True, repr=False)
class Comparison:
    """A study of `compare`, as tidy tables whose `source` says where each row comes from."""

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
        """With `text_probes`: the loss on passages that are `unseen`, or were just `seen`."""
        return self._table("copying")

    @property
    def repeats(self) -> pd.DataFrame:
        """With `text_probes`: the test loss on tokens that repeat a pair, and on the others."""
        return self._table("repeats")

    @property
    def rates(self) -> pd.DataFrame:
        """Those that were tried for finetuning, if any. All seeds share them."""
        rows = self._table("rates", seed=self.seeds[0]).drop(columns="seed")
        return rows.assign(perplexity=pd.to_numeric(rows.perplexity))  # NaN if it diverged

    def test_perplexity(self, arm: Run | str) -> list[float]:
        """One for each of `seeds`, in that order."""
        return list(_tested(self.study, arm).perplexity)

    def summary(self) -> pd.DataFrame:
        """Each arm's test perplexity: the geometric mean over seeds, and its 95% interval."""
        rows = [(arm, *geometric_interval(self.test_perplexity(arm))) for arm in self.arms]
        return pd.DataFrame(rows, columns=["condition", "perplexity", "low", "high"])

    def yardsticks(self, split: str = "test") -> pd.DataFrame:
        """Kneser-Ney models on the tokens that the arms read, and on all; means over seeds."""
        rows = self.study.table("yardsticks", split=split).drop_duplicates(
            ["job", "model", "tokens"]
        )
        means = rows.groupby(["tokens", "model"]).perplexity.agg(
            lambda own: geometric_interval(own).mean
        )
        return means.reset_index()[["model", "tokens", "perplexity"]]

    def table(self) -> pd.DataFrame:
        """The `summary` with a column for each seed, and below it the `yardsticks`."""
        tested = self.study.table("perplexity", split="test")
        by_seed = tested.pivot(index="condition", columns="seed", values="perplexity")
        ngrams = self.yardsticks()
        names = [f"{own.model}, on {own.tokens:,} tokens" for own in ngrams.itertuples()]
        arms = self.summary().join(by_seed.add_prefix("seed "), on="condition")
        below = pd.DataFrame({"condition": names, "perplexity": ngrams.perplexity})
        return pd.concat([arms, below], ignore_index=True)

    def learning(self) -> pd.DataFrame:
        """Whether each pretrained arm has learned its structure, as the gates ask."""
        return learning(self.study)

    def differences(self, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """How much higher the first arm's test perplexity is, in percent, paired by seed."""
        rows = [(*pair, *percent_change(*map(self.test_perplexity, pair))) for pair in pairs]
        return pd.DataFrame(rows, columns=["condition", "against", "change %", "low", "high"])

    def closed(self, guess: str = "correct") -> pd.DataFrame:
        """Percent of closing tokens right, by arm and distance, pooled over seeds.

        The last column is `all beyond 1`. The guess `copied` is that the last token repeats.
        """
        rows = self.closing
        bins = rows.groupby("distance")  # each reaches to just below twice its distance
        parts = {"1" if low == 1 else f"{low}-{2 * low - 1}": own for low, own in bins}
        parts["all beyond 1"] = rows[rows.distance > 1]
        sums = {
            name: own.groupby("condition")[[guess, "tokens"]].sum() for name, own in parts.items()
        }
        shares = {name: 100 * own[guess] / own.tokens for name, own in sums.items()}
        return pd.DataFrame(shares, pd.Index(rows.condition.unique(), name="condition"))

    def plot(self, column: bool = False) -> "Figure":
        """Figure 4. With `column`, it is laid out for one column of a paper."""
        from treebias.pretraining.figures import figure_4
        from treebias.show.manuscript import drawn

        return drawn(lambda: figure_4(self), column)

    def model(self, arm: str, seed: int = 0, finetuned: bool = True) -> Path:
        """A model's folder, after finetuning or before. As none is stored, it may be trained."""
        jobs = dict(self.study.jobs(whole_number("seed", seed, least=0)))
        if arm not in jobs:
            raise unknown_name("arm", arm, jobs)
        if not (job := jobs[arm] if finetuned else jobs[arm].parents.get("pretrained")):
            raise InputError(f"the arm {arm!r} is not pretrained")
        return output_of(job)

    def drift(self) -> pd.DataFrame:
        """Each number from this machine beside the stored one from the same settings and seed."""
        return self.study.drift.query("status != 'new'")

    def _table(self, name: str, **wanted: object) -> pd.DataFrame:
        columns = ["condition", "seed", *_COLUMNS[name], "source"]
        return self.study.table(name, **wanted).reindex(columns=columns)


def _tested(study: Study, run: Run | str) -> pd.DataFrame:
    if str(run) not in study.conditions:
        raise unknown_name("arm", str(run), study.conditions)
    return study.table("perplexity", condition=str(run), split="test")
