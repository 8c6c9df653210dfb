"""Which edits make a finished job stale."""

from dataclasses import dataclass, replace
from typing import Any

import grimp
import pytest

from toy_jobs import toy
from treebias.engine.jobs import code
from treebias.engine.jobs.code import code_digest, imported_by
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace

PRETRAIN = "treebias.pretraining.work:pretrain"
PARSE = "treebias.branching.chance_work:score_parsers"
WORKS = [PRETRAIN, PARSE, "treebias.branching.extraction_work", "treebias.evaluation.work"]


@pytest.mark.parametrize("work", WORKS)
def test_a_work_covers_all_that_another_tool_finds_it_importing_and_no_presentation(work):
    graph = grimp.build_graph("treebias", cache_dir=None)
    covered = imported_by([work])
    assert graph.find_upstream_modules(work.partition(":")[0]) <= covered
    parts = {part for module in covered for part in module.split(".")}
    assert not parts & {"figures", "drawings", "show", "cli", "run", "notebook", "audit"}


@pytest.mark.parametrize(
    ("module", "old", "new", "stale"),
    [
        ("training.transfer", "weight.detach().cpu()", "3 * weight.detach().cpu()", [PRETRAIN]),
        ("core.parsers", "partial(_by_rule, MART)", "partial(_by_rule, COO)", [PARSE]),
        ("core.parsers", "# it multiplies two sums", "# three columns\n\n", []),
        ("core.parsers", "which is Li et al.'s baseline RIGHT-B.", "Always to the right.", []),
        ("branching.figures", "axes.set(xlabel=label)", "axes.set(ylabel=label)", []),
    ],
)
def test_an_edit_reaches_only_the_work_that_can_run_it(edit_code, module, old, new, stale):
    before = {work: code_digest(work) for work in (PRETRAIN, PARSE)}
    edit_code(module, old, new)
    assert [work for work in before if code_digest(work) != before[work]] == stale


def test_another_version_of_a_library_makes_everything_stale(edit_code, monkeypatch):
    before = code_digest(PARSE)
    monkeypatch.setitem(code.versions(), "numpy", "0.1")
    code_digest.cache_clear()
    assert code_digest(PARSE) != before


@dataclass
class Holding:
    function: Any
    digest: str = "always the same"


def takes_data(space, value, data):
    return {}


def test_code_that_comes_with_a_jobs_data_counts_for_it_and_for_its_children(edit_code):
    from treebias.core.features import l1

    parent = replace(toy(1), function=f"{__name__}:takes_data", data={"data": Holding([l1])})
    child = replace(parent, data={"data": Holding(None)}, parents={"first": parent})
    spaces = [Workspace(jobs_dir(), job) for job in (parent, child, toy(3))]
    assert all(space.run().is_fresh for space in spaces)
    edit_code("core.features", "np.abs(", "np.square(")
    assert [space.record().is_fresh for space in spaces] == [False, False, True]


def test_a_result_is_not_fresh_once_another_function_does_that_job():
    assert Workspace(jobs_dir(), toy(1)).run().is_fresh
    assert toy(1, "total").key == toy(1).key
    assert not Workspace(jobs_dir(), toy(1, "total")).record().is_fresh
    assert Workspace(jobs_dir(), toy(1, "total"), renew=True).run().tables == {
        "sums": [{"total": 1}]
    }
