"""The controls' jobs, their statistics and their verdicts, and when a run recomputes them."""

import math

import numpy as np
import pytest
from scipy.stats import false_discovery_control, ttest_1samp

from support import made_up
from treebias.beyond.direction import ARMS, DirectionGrid, Directions
from treebias.beyond.direction_figures import reading
from treebias.branching.grid import DIRECTIONS, ModelGrid
from treebias.branching.scoring import Scoring
from treebias.errors import InputError
from treebias.jobs.job import with_ancestors
from treebias.pretraining import control_plots
from treebias.pretraining.comparison import compare
from treebias.pretraining.controls import (
    Controls,
    control_grid,
    control_jobs,
    job_of,
    tokens_to_reach,
)
from treebias.pretraining.grid import Grid
from treebias.pretraining.questions import Claim, Question, Run, questions_at
from treebias.run.runner import plan_run
from treebias.study.claims import screened, t_interval
from treebias.study.scales import get_scale

SMOKE = get_scale("smoke")
SEEDS = [0, 1, 2]
BEYOND = {"5_open_questions", "structure_and_direction", "bring_your_own"}  # at any scale


@pytest.fixture(scope="module")
def grid():
    return control_grid(Grid(SMOKE))


def answered(grid, name, perplexities, otherwise=100):
    questions, noise = questions_at(SMOKE, [name]), np.random.default_rng(0).normal
    tables = {
        job_of(grid, run, seed): {
            "perplexity": [{"perplexity": perplexities.get(str(run), otherwise) * noise(1, 1e-4)}]
        }
        for run in questions[name].runs
        for seed in SEEDS
    }
    return Controls(grid, questions, made_up(SMOKE, tables)).claims(name).set_index("claim")


@pytest.mark.parametrize("seed", range(30))
def test_widened_intervals_exclude_zero_just_for_benjamini_and_hochbergs_findings(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(rng.normal(0, 3, size=(6, 1)), size=(6, 3))
    findings = false_discovery_control(ttest_1samp(samples, 0, axis=1).pvalue) < 0.05
    intervals = screened(samples)
    assert [low > 0 or high < 0 for _, low, high in intervals] == findings.tolist()
    confidence = 1 - 0.05 * max(1, findings.sum()) / 6
    expected = ttest_1samp(samples[0], 0).confidence_interval(confidence)
    assert intervals[0][1:] == pytest.approx(expected)


def test_one_claim_is_not_widened_and_one_seed_gives_no_interval():
    assert screened([[1, 2, 4]]) == [t_interval([1, 2, 4])]
    assert all(math.isnan(interval.low) for interval in screened([[1], [2]]))


def test_tokens_are_read_off_a_line_on_log_scales_and_never_beyond_it():
    curve = [400, 100, 50], [10, 40, 80]
    assert [tokens_to_reach(own, *curve) for own in (400, 200, 50)] == pytest.approx([10, 20, 80])
    assert all(math.isnan(tokens_to_reach(own, *curve)) for own in (401, 49))


def test_verdicts_follow_the_results(grid):
    claims = answered(grid, "crossings", {"crossed 0.03": 90, "crossed 1": 110})
    assert list(claims.verdict) == ["holds", "undecided", "reversed"]
    assert list(claims.ours) == pytest.approx([-10, 0, 10], abs=0.1)
    assert all(note.startswith("No arcs cross") for note in claims.note)


@pytest.mark.parametrize(("scarce", "verdict"), [(150, "holds"), (190, "reversed")])
def test_a_gain_is_compared_with_a_gain(grid, scarce, verdict):
    less = {"none, a tenth of the text": 200, "constituency, a tenth of the text": scarce}
    claims = answered(grid, "tenth", less | {"constituency": 90})
    assert list(claims.verdict) == ["holds", verdict]


def test_saved_text_is_a_share_of_the_usual(grid):
    plain = {"none, 15 steps": 200, "none, 45 steps": 80, "none, 60 steps": 70}
    claims = answered(grid, "tokens", plain | {"arc": 80, "depth": 150, "nested": 60})
    assert claims.ours["arc saves text"] == pytest.approx(50, abs=0.2)
    assert list(claims.verdict) == ["undecided", "undecided", "holds", "reversed"]
    assert math.isnan(claims.ours["nested saves text"])


def test_every_claim_is_about_its_questions_runs_and_every_run_is_another_model(grid):
    questions = questions_at(SMOKE).values()
    for runs, claims in questions:
        assert {run for c in claims for run in (c.run, c.baseline, *c.more_than)} <= set(runs)
    jobs = with_ancestors(control_jobs(grid, questions, seed=0))
    assert len({job.title for job in jobs}) == len(jobs)
    keys = {str(run): job_of(grid, run, 0).key for own in questions for run in own.runs}
    assert len(set(keys.values())) == len(keys)


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (Run("arcs"), "unknown arm"),
        (Run("arc", changes={"layer": 3}), "unknown setting"),
        (Run("arc", changes={"layers": 0}), "layers must be"),
        (Run("arc", changes={"context": 64}), "context changes the data"),
        (Run("arc", changes={"text": "gutenberg"}), "text changes the data"),
    ],
)
def test_a_run_that_cannot_be_trained_as_written_is_refused(grid, run, cause):
    with pytest.raises(InputError, match=cause):
        control_jobs(grid, [Question([run], [])], seed=0)


def test_a_question_needs_no_notes_no_baseline_and_no_list_of_runs(grid):
    usual, kept = Run("constituency"), Run("constituency", changes={"transfer": "mlp"})
    mine = {"mine": Question([], [Claim("more is better", usual, kept)])}
    controls = Controls.of(grid, mine, None, recompute=False)
    assert controls.claims("mine").ours[0] != 0
    names = control_plots.models(controls, "mine").axes[0].get_yticklabels()
    assert [name.get_text() for name in names] == ["constituency", "constituency, transfer=mlp"]


def test_a_claim_about_adamw_or_the_usual_start_keeps_them_at_a_scale_with_others(grid):
    for name, other in [
        ("size", {"initialisation": "mimetic"}),
        ("muon", {"text_optimizer": "muon"}),
    ]:
        keys = [
            [job_of(own, run, 0).key for run in questions_at(own.scale)[name].claims[-1][1:3]]
            for own in (grid, grid.varied(**other))
        ]
        assert keys[0] == keys[1]


def test_questions_that_count_steps_refuse_epochs():
    by_epochs = get_scale("smoke", {"text_epochs": 1})
    assert list(questions_at(by_epochs, ["muon"])) == ["muon"]
    with pytest.raises(InputError, match="set text_steps"):
        questions_at(by_epochs)


def test_each_arm_is_finetuned_at_the_rate_that_did_best_in_validation():
    scale = get_scale("smoke", {"text_rate": 0.02, "text_rate_trials": 3})
    searched = compare(["nested"], scale, [0, 1])
    rates = searched.rates.set_index("rate")
    assert list(rates.index) == [0.01, 0.02, 0.04]
    assert rates.chosen.idxmax() == rates.perplexity.idxmin()
    plain = compare(["nested"], get_scale("smoke", {"text_rate": rates.chosen.idxmax()}), [0, 1])
    assert searched.perplexity.equals(plain.perplexity)
    assert searched.structure.equals(plain.structure)
    validation = plain.perplexity.query("seed == 0 and split == 'validation'")
    assert rates.perplexity.min() == validation.perplexity.iloc[-1]
    weights = [own.model("nested") / "model.safetensors" for own in (searched, plain)]
    assert weights[0].read_bytes() == weights[1].read_bytes()


def leaning(grid, *leans):
    both, noise = DirectionGrid(grid, ModelGrid(SMOKE, "ptb-sample")), np.random.default_rng(0)
    how, tables = {"method": "hidden-dist", "protocol": "evalb", "level": "corpus"}, {}
    for seed in SEEDS:
        for arm, lean in zip(ARMS, leans, strict=True):
            job = both.extraction_job(arm, seed)
            tables[job] = {"extraction": [how | {"gap": noise.normal(lean, 0.01)}]}
            for direction, way in zip(DIRECTIONS, (1, -1), strict=True):
                assert job.parents[direction].settings["direction"] == direction
                value = noise.normal(100 - 5 * lean * way, 0.01)
                tables[job.parents[direction]] = {"perplexity": [{"perplexity": value}]}
    return Directions(both, made_up(SMOKE, tables), Scoring()).claims()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_planted_bias_would_be_found(grid, sign):
    claims = leaning(grid, 0, sign, -sign)
    assert list(claims.verdict) == ["holds" if sign > 0 else "reversed"] * 5
    assert "both kinds" not in reading(claims)


@pytest.mark.parametrize(("lean", "side"), [(2, "right"), (-2, "left")])
def test_a_move_that_both_kinds_of_shape_give_is_not_read_as_planted(grid, lean, side):
    said = reading(leaning(grid, 0, lean, lean))
    assert said.startswith("No planted bias")
    assert f"both kinds of shape move it to the {side}" in said


def test_shapes_that_win_in_both_languages_are_not_read_as_a_match(grid):
    claims = leaning(grid, 0, 1, -1)
    assert "both languages" not in reading(claims)
    claims.loc[4, "verdict"] = "reversed"
    assert "Real shapes give the lower perplexity in both languages" in reading(claims)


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
    plan = plan_run(given | {"out_dir": str(tmp_path)}, only, update=False)
    assert {notebook.path.stem for notebook in plan.asked} & BEYOND == asked
    assert all(own.get("recompute", True) for own in plan.asked.values())
    assert all(plan.parameters[own] == {"out_dir": str(tmp_path)} for own in plan.unasked)
