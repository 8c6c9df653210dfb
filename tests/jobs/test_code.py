"""Which edits make a finished job stale."""

from dataclasses import dataclass, replace
from typing import Any

import grimp
import pytest

from toy_jobs import total, toy
from treebias.core.encodings import arc_shape
from treebias.engine.jobs import code
from treebias.engine.jobs.code import code_digest, imported_by
from treebias.engine.jobs.origins import PRESENT_CODE
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace

PRETRAIN = "treebias.pretraining.work:pretrain"
PARSE = "treebias.branching.chance_work:score_parsers"
WORKS = [PRETRAIN, PARSE, "treebias.branching.extraction_work", "treebias.evaluation.work"]


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("treebias", cache_dir=None)


@pytest.mark.parametrize("work", WORKS)
def test_a_work_covers_all_that_another_tool_finds_it_importing_and_no_presentation(graph, work):
    covered = imported_by([work])
    assert graph.find_upstream_modules(work.partition(":")[0]) <= covered
    parts = {part for module in covered for part in module.split(".")}
    assert not parts & {"figures", "drawings", "show", "cli", "run", "notebook", "audit"}


@pytest.mark.parametrize(
    ("module", "stale"),
    [("core.transfer", [PRETRAIN]), ("core.parsers", [PARSE]), ("branching.figures", [])],
)
def test_an_edit_reaches_only_the_work_that_can_run_it(edit_code, module, stale):
    before = {work: code_digest(work) for work in (PRETRAIN, PARSE)}
    edit_code(module)
    assert [work for work in before if code_digest(work) != before[work]] == stale


def test_comments_docstrings_and_layout_change_no_digest(edit_code):
    def with_function(source):
        edit_code("core.parsers", adding=source)
        return code_digest(PARSE)

    plain = with_function("def added(): return 1")
    assert with_function('def added():\n    """Give one."""\n\n    return (1)  # one') == plain
    assert with_function("def added(): return 2") != plain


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
    parent = replace(toy(1), function=takes_data, data={"data": Holding([arc_shape])})
    child = replace(parent, data={"data": Holding(None)}, parents={"first": parent})
    spaces = [Workspace(jobs_dir(), job) for job in (parent, child, toy(3))]
    assert all(space.run().is_fresh for space in spaces)
    edit_code("core.encodings")
    assert [space.record().is_fresh for space in spaces] == [False, False, True]


def test_a_result_is_not_fresh_once_another_function_does_that_job():
    assert Workspace(jobs_dir(), toy(1)).run().is_fresh
    assert toy(1, total).key == toy(1).key
    assert not Workspace(jobs_dir(), toy(1, total)).record().is_fresh
    assert Workspace(jobs_dir(), toy(1, total), PRESENT_CODE).run().tables == {
        "sums": [{"total": 1}]
    }
