"""The controls' jobs, their statistics and their verdicts, and when a run recomputes them."""

import math
import re

import nbformat
import numpy as np
import pytest
from scipy.stats import false_discovery_control, ttest_1samp

from support import ROOT, made_up, real_shape_rules
from treebias.api import Encoding, InputError, arc_shape, depth_shape
from treebias.beyond import ControlGrid, plot_leads, plot_models
from treebias.core.settings import Architecture, Recipe
from treebias.engine.jobs.job import Record, with_ancestors
from treebias.engine.study.claims import Interval, screened, t_interval
from treebias.engine.study.study import Study
from treebias.notebook.pretraining import Comparison, Grid, Run, compare
from treebias.presets.scales import get_scale
from treebias.pretraining.questions import QUESTIONS, _agreed
from treebias.run.plan import plan_run

BEYOND = {"5_open_questions", "learning_the_brackets", "structure_and_direction", "bring_your_own"}
BEYOND |= {"positive_control", "looking_inside", "a_gain_that_was_not_syntax"}


@pytest.fixture(scope="module")
def grid():
    return ControlGrid("smoke")


def ending_at(perplexity):
    return {"perplexity": [{"split": "test", "perplexity": perplexity}]}


def answered(grid, name, perplexities, otherwise=100):
    question = grid.questions([name])[name]
    runs = {jobs[-1].key: run for seed in range(3) for run, jobs in question.jobs(seed).items()}

    def tables(job):
        if job.kind != "finetune":
            return {}
        run = runs[job.key]
        noise = 1e-5 * len(run) * (job.labels["seed"] - 1)  # which cancels over the three seeds
        return ending_at(perplexities.get(run, otherwise) * math.exp(noise))

    return made_up(question, tables).verdicts().set_index("claim")


@pytest.mark.parametrize("seed", range(30))
def test_corrected_intervals_exclude_zero_just_for_benjamini_and_hochbergs_findings(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(rng.normal(0, 3, size=(6, 1)), size=(6, 3))
    findings = false_discovery_control(ttest_1samp(samples, 0, axis=1).pvalue) < 0.05
    intervals = screened(samples)
    assert [low > 0 or high < 0 for _, low, high in intervals] == findings.tolist()
    confidence = 1 - 0.05 * max(1, findings.sum()) / 6
    expected = ttest_1samp(samples[0], 0).confidence_interval(confidence)
    assert intervals[0][1:] == pytest.approx(expected)


def test_one_claim_is_not_corrected_and_one_seed_gives_no_interval():
    assert screened([[1, 2, 4]]) == [t_interval([1, 2, 4])]
    assert all(math.isnan(interval.low) for interval in screened([[1], [2]]))


def test_verdicts_follow_the_results(grid):
    shuffled = {"constituency, weights shuffled": 90, "arc, weights shuffled": 110}
    claims = answered(grid, "shuffled", shuffled | {"arc": 110})
    assert list(claims.verdict) == ["reversed", "holds", "undecided", "reversed"]
    assert list(claims.ours) == pytest.approx([11.1, -10, 0, 10], abs=0.1)


@pytest.mark.parametrize(
    ("paper", "tuned", "verdicts"),
    [
        (90, 95, ["holds", "holds", "holds"]),
        (90, 105, ["reversed", "holds", "depends on the recipe"]),
        (90, 100, ["undecided", "holds", "depends on the recipe"]),
        (110, 105, ["reversed"] * 3),
    ],
)
def test_a_claim_needs_both_recipes(grid, paper, tuned, verdicts):
    claims = answered(grid, "recipe", {"arc": paper, "arc, the tuned recipe": tuned})
    ways = ("the tuned recipe", "the paper's recipe", "both recipes")
    assert [claims.verdict[f"arc beats none under {way}"] for way in ways] == verdicts


def test_one_verdict_and_one_undecided_are_not_yet_a_difference():
    assert _agreed("holds", "undecided", Interval(1, -1, 3)) == "undecided"


def test_the_papers_recipe_on_six_layers_is_gpt2_under_adamw_with_as_many_weights():
    grid = ControlGrid("short-context")
    jobs = grid.questions(["recipe"])["recipe"].jobs(0)
    (ngrams, _, usual), (same, _, paper) = jobs["arc"], jobs["arc, the paper's recipe"]
    assert (usual.key, ngrams.key) == (grid.finetuning_job("arc", 0).key, same.key)
    for job in (paper, paper.parents["pretrained"]):
        size, recipe = job.settings["architecture"], job.settings["recipe"]
        assert (type(size), type(recipe)) == (Architecture, Recipe)
        assert not {"first_ids", "initialisation"} & set(job.settings)
        assert size.weights(1) == grid.architecture.weights(1)


def test_every_run_is_a_model_of_ours_and_is_stored_with_its_labels(grid):
    studies = [Study(question) for question in grid.questions(QUESTIONS).values()]
    jobs = with_ancestors(job for study in studies for _, job in study.jobs(0))
    stored = studies[0].stored
    assert len({job.title for job in jobs}) == len(jobs)
    assert all(stored[job.key].labels == job.labels and not job.rests_on_user_input for job in jobs)
    assert {seeds for study in studies for seeds in study.verdicts().seeds} == {2}
    for name, pairs in QUESTIONS.items():
        keys = [[grid.jobs(run, 0)[-1].key for run in pair] for pair in pairs(grid.scale)]
        assert all(first != second for first, second in keys), name


@pytest.mark.parametrize(
    "encoding",
    [
        Encoding("siblings", "dependency", lambda tree: tree.heads[::-1], ids="distinct"),
        Encoding("siblings", "dependency", arc_shape, ids="distinct"),
        Encoding("heads", "dependency", depth_shape),
        Encoding("arc", "dependency", arc_shape, ids="apart"),
    ],
)
def test_a_users_encoding_under_a_stored_name_gives_its_own_shapes_and_needs_no_stored_result(
    grid, encoding
):
    usual = [grid.pretraining_job(arm, 0).key for arm in ("heads", "arc")]
    study = Study(compare(grid.with_arms([encoding]), [encoding.name]))
    jobs = [job for job in with_ancestors(study.wanted) if job.kind in ("pretrain", "finetune")]
    assert len(jobs) == 2 and not {job.key for job in jobs} & set(usual)
    study.local = {job.key: Record(job.labels, job.identity, {}, {}) for job in jobs}
    assert set(study.drift.status) == {"new"}


def test_a_varied_grid_has_the_shapes_of_its_own_settings(grid):
    assert set(grid.shapes("nested").lengths) == {32}
    assert set(grid.varied(context=8).shapes("nested").lengths) == {8}
    assert grid.varied(layers=1).structure("depth") is grid.structure("depth")
    with pytest.raises(InputError, match="there are only 2"):
        grid.varied(structure_vocabulary=2).structure("depth")


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (Run("arcs"), "unknown arm"),
        (Run("arc", changes={"layer": 3}), "unknown setting"),
        (Run("arc", changes={"layers": 0}), "layers must be"),
        (Run("arc", changes={"dependency_treebank": "gum"}), "treebank changes the data"),
        (Run("arc", changes={"text": "gutenberg"}), "text changes the data"),
        ("arc", "needs a pair such as"),
    ],
)
def test_a_run_that_cannot_be_trained_as_written_is_refused(grid, run, cause):
    with pytest.raises(InputError, match=cause):
        grid.ask({"it helps": (run, Run("none"))}).jobs(0)


def test_a_question_needs_no_notes_no_baseline_and_no_list_of_runs(grid):
    usual, kept = Run("constituency"), Run("constituency", changes={"transfer": "mlp"})
    study = Study(grid.ask({"more is better": (usual, kept)}))
    assert study.verdicts().ours[0] != 0
    names = plot_models(Comparison(study)).axes[0].get_yticklabels()
    assert [name.get_text() for name in names] == ["constituency", "constituency, transfer=mlp"]


def test_a_lead_is_drawn_against_the_baseline_of_its_own_pair():
    comparison = Comparison(Study(ControlGrid("short-context").questions(["recipe"])["recipe"]))
    rows = comparison.perplexity.query("split == 'validation' and step == 320")
    logs = np.log(rows.perplexity).groupby(rows.condition).mean()
    pairs = [("random", "none"), ("arc, the paper's recipe", "none, the paper's recipe")]
    panels = plot_leads(comparison, pairs).axes
    assert [axes.get_title() for axes in panels] == ["random", "arc"]
    for axes, (run, baseline) in zip(panels, pairs, strict=True):
        first = (320, 100 * np.expm1(logs[run] - logs[baseline]))
        assert tuple(axes.lines[0].get_xydata()[0]) == pytest.approx(first)


def test_the_notebooks_question_of_your_own_runs_as_written(monkeypatch, capsys):
    def as_if_run(jobs, *_):
        slow = {job.key for job in jobs if "structure_rate" in job.labels["changes"]}
        tables = {
            job: ending_at(100 - 10 * (job.key in slow) + job.labels.get("seed", 0)) for job in jobs
        }
        ngram = {"model": "bigram", "tokens": 1, "split": "test", "perplexity": 200}
        far = {"distance": 2, "tokens": 1, "correct": 1}
        for job in jobs:
            if job.kind == "yardstick":
                tables[job] = {"yardsticks": [ngram]}
            elif job.kind == "shapes":
                tables[job] = real_shape_rules(job)
            else:
                tables[job] |= {"closing": [far], "structure": [{"split": "test"}]}
        return {job.key: Record(job.labels, {}, {}, tables[job]) for job in jobs}

    monkeypatch.setattr("treebias.engine.study.study.run_jobs", as_if_run)
    monkeypatch.setattr("treebias.engine.study.study.stored_at", lambda scale: {})
    cells = nbformat.read(ROOT / "notebooks" / "pretraining" / "5_open_questions.ipynb", 4).cells
    text, names = "\n".join(cell.source for cell in cells), {}
    for cell in cells:
        if {"parameters", "experiment"} & set(
            cell.metadata.get("tags", [])
        ) or cell.source.startswith("def answer"):
            exec(cell.source.replace('scale = "short-context"', 'scale = "smoke"'), names)
    exec(re.search("```python(.*?)```", text, re.S)[1], names)
    (claim,) = names["studies"]["rate"].verdicts().itertuples()
    assert (claim.claim, claim.verdict, claim.seeds) == ("slower is better", "holds", 3)
    assert "slower is better" in capsys.readouterr().out


def test_questions_that_count_steps_refuse_epochs(grid):
    by_epochs = grid.varied(text_epochs=1)
    assert list(by_epochs.questions(["muon"])) == ["muon"]
    with pytest.raises(InputError, match="set text_steps"):
        by_epochs.questions()


def test_each_arm_is_finetuned_at_the_rate_that_did_best_in_validation(tmp_path):
    (text := tmp_path / "a.txt").write_text("".join(f"Owls hunt {n} mice.\n" for n in range(400)))
    small = {"text": text, "text_vocabulary": 280, "text_steps": 4, "structure_steps": 3}
    grid = Grid(get_scale("smoke", small | {"text_rate": 0.02, "text_rate_trials": 3}), ["nested"])
    fixed = {
        rate: Run("nested", changes={"text_rate": rate, "text_rate_trials": 1})
        for rate in (0.01, 0.02, 0.04)
    }
    comparison = Comparison(Study(compare(grid, ["nested", *fixed.values()]), [0, 1]))
    rates = comparison.rates.set_index("rate")
    assert list(rates.index) == list(fixed)
    assert rates.chosen.idxmax() == rates.perplexity.idxmin()

    both = ["nested", str(fixed[rates.chosen.idxmax()])]
    for table in (comparison.structure, comparison.perplexity):
        searched, plain = (table.set_index("condition").loc[run].to_numpy() for run in both)
        assert searched.tolist() == plain.tolist()
    trial = comparison.study.table("perplexity", condition=both[1], seed=0, split="validation")
    assert rates.perplexity.min() == trial.perplexity.iloc[-1]
    assert len({(comparison.model(run) / "model.safetensors").read_bytes() for run in both}) == 1


@pytest.mark.parametrize(
    ("given", "only", "asked"),
    [
        ({}, [], set()),
        ({"seeds": "5", "layers": "3"}, [], set()),
        ({"scale": "paper"}, ["pretraining"], set()),
        ({}, ["4.1", "5"], {"5_open_questions"}),
        ({"questions": "muon"}, [], {"5_open_questions"}),
        ({}, ["beyond"], BEYOND - {"5_open_questions"}),
        ({"recompute": "true"}, [], BEYOND),
        ({"scale": "smoke"}, [], BEYOND),
    ],
)
def test_a_run_recomputes_beyond_the_papers_only_when_asked(tmp_path, given, only, asked):
    plan = plan_run(given | {"out_dir": str(tmp_path)}, only)
    assert {notebook.path.stem for notebook in plan.asked} & BEYOND == asked
    assert all(parameters.get("recompute", True) for parameters in plan.asked.values())
    assert all(plan.parameters[notebook] == {} for notebook in plan.unasked)
