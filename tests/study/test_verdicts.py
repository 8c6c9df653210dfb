"""A rerun is held to the stored intervals and verdicts, and names what it has not checked."""

from dataclasses import replace

import pandas as pd
import pytest

from support import ROOT
from treebias.engine.jobs.code import code_digest
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.study import claims
from treebias.engine.study.outcome import NotReproduced
from treebias.engine.study.verdicts import compare_verdicts
from treebias.notebook import Lesson
from treebias.notebook.lesson import OTHER_SETTINGS
from treebias.notebook.pretraining import Grid, Table1, replicate
from treebias.presets import tolerances
from treebias.pretraining import comparison
from treebias.run.notebooks import find_notebooks


@pytest.fixture
def rerun(monkeypatch, capsys):
    """Check notebook 4.1 as if it had been trained again, and give its outcome."""

    def rerun(arc_times=1.0, **parameters):
        def run_jobs(wanted, origins):
            records = {}
            for job in with_ancestors(wanted):
                record = origins.stored[job.key]
                tables = dict(record.tables)
                if job.labels.get("condition") == "arc" and "perplexity" in tables:
                    rows = tables["perplexity"]
                    tables["perplexity"] = [
                        row | {"perplexity": row["perplexity"] * arc_times} for row in rows
                    ]
                provenance = record.provenance | {"code": code_digest(*record.sources)}
                records[job.key] = replace(record, tables=tables, provenance=provenance)
            return records

        monkeypatch.setattr("treebias.engine.study.study.run_jobs", run_jobs)
        monkeypatch.setattr("treebias.pretraining.task_grid.load_task", lambda *_: "not here")
        name = "pretraining/4.1_dependency_vs_constituency"
        lesson = Lesson(name, scale="laptop", recompute=True, **parameters)
        grid = Grid(lesson.scale)
        study = lesson.study(replicate(grid, "4.1"))
        lesson.study(Table1.score_arms(study, grid, "4.1", None, ()), seeds=study.run_seeds)
        said = []
        lesson.say = said.append
        lesson.check()
        return said[-1]

    return rerun


def test_the_outcome_counts_the_verdicts_and_names_what_was_only_read(rerun):
    said = rerun()
    assert said.startswith("Reproduced: all ")
    assert "verdicts and their intervals are as stored" in said
    assert "other stored seeds were not trained again" in said
    assert "task scores were not checked for blimp, " in said
    assert "These " not in said  # no verdict is left out, and no finding is too small


def test_a_broken_interval_is_not_reproduced(rerun, monkeypatch):
    sound = claims.stdtrit
    monkeypatch.setattr(claims, "stdtrit", lambda freedom, level: sound(freedom + 1, level))
    with pytest.raises(NotReproduced, match=r"arc beats random in perplexity: holds at .* stored"):
        rerun()


def test_a_broken_rule_for_alike_is_not_reproduced(rerun, monkeypatch):
    monkeypatch.setattr("treebias.pretraining.comparison.ALIKE_PERCENT", 20)
    with pytest.raises(NotReproduced, match=r"alike in perplexity: holds at .* as undecided"):
        rerun()


def test_a_claim_that_reads_another_arms_rows_is_not_reproduced(rerun, monkeypatch):
    sound = comparison._tested
    mixed_up = {"depth": "nested"}
    monkeypatch.setattr(comparison, "_tested", lambda of, arm: sound(of, mixed_up.get(arm, arm)))
    with pytest.raises(NotReproduced, match="depth beats random in perplexity"):
        rerun()


def test_a_claim_that_is_no_longer_made_is_named(rerun, monkeypatch):
    sound = comparison._paper_claims
    monkeypatch.setattr(comparison, "_paper_claims", lambda *given: sound(*given)[1:])
    assert "not judged again: constituency beats random in perplexity." in rerun()


def test_fresh_seeds_must_give_the_stored_verdicts(rerun, monkeypatch):
    assert "other stored seeds" not in rerun(1.0001, seeds=5)
    monkeypatch.setattr(tolerances.Tolerance, "at", lambda *_: 50)
    with pytest.raises(NotReproduced, match="arc beats random in perplexity: reversed"):
        rerun(1.3, seeds=5)


def test_a_finding_that_its_tolerances_could_hide_is_named(rerun, monkeypatch):
    monkeypatch.setattr(tolerances.Tolerance, "at", lambda *_: 4)
    monkeypatch.setattr("treebias.pretraining.comparison.gate", lambda *_: claims.OPEN)
    small = rerun().partition("too small to be checked: ")[2]
    assert "arc beats random" in small  # by 7.2%
    assert "constituency beats random" in small


def test_every_verdict_of_the_committed_notebooks_that_rests_on_jobs_is_stored():
    evidence = pd.read_csv(ROOT / "data" / "results" / "evidence.csv").dropna(subset="jobs")
    stored = pd.concat(map(pd.read_csv, ROOT.glob("data/results/*/verdicts.csv")))
    columns = ["claim", "ours", "low", "high"]
    missing = {*evidence[columns].itertuples(False)} - {*stored[columns].itertuples(False)}
    assert (len(evidence) > 50, missing) == (True, set())


def test_another_number_of_seeds_still_checks_the_stored_intervals():
    lesson = Lesson("pretraining/4.1", scale="laptop", seeds=3)
    compared = compare_verdicts(lesson.study(replicate(Grid(lesson.scale), "4.1")))
    assert list(compared.status) == ["agrees"] * 6


@pytest.mark.parametrize(
    ("parameters", "is_stored"),
    [({}, True), ({"seeds": 5}, True), ({"seeds": 3}, False), ({"scale": "smoke"}, False)],
)
def test_a_page_says_when_its_text_is_not_held_to_its_numbers(parameters, is_stored, capsys):
    lesson = Lesson("pretraining/4.2", **{"scale": "laptop"} | parameters)
    assert lesson.shows_stored(lesson.study(replicate(Grid(lesson.scale), "4.2"))) is is_stored
    assert (OTHER_SETTINGS in capsys.readouterr().out) is not is_stored


def test_no_committed_notebook_has_the_checks_of_its_text_switched_off():
    texts = [notebook.path.read_text("utf-8") for notebook in find_notebooks()]
    assert sum("lesson.shows_stored(" in text for text in texts) > 5
    assert not any(OTHER_SETTINGS in text for text in texts)
