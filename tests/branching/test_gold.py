"""Making a treebank ready for scoring."""

import pytest

from treebias.api import audit
from treebias.branching.gold import Gold
from treebias.branching.grid import ModelGrid
from treebias.branching.languages import Language
from treebias.core.errors import InputError
from treebias.core.scoring import Scoring
from treebias.core.trees import DependencyTree
from treebias.data.trees.brackets import parse_tree
from treebias.engine.jobs.job import with_ancestors
from treebias.presets.scales import get_scale

SENTENCE = "(S (NP (D the) (N owl)) (VP (VP (V ate) (NP (N mice)))) (. .))"


def gold_of(*texts):
    return Gold.of([parse_tree(text) for text in texts], ["."])


def test_recall_by_label(tmp_path):
    (path := tmp_path / "gold.mrg").write_text(SENTENCE)
    evalb, standard = (
        audit(path, parser="right", seeds=1, protocol=protocol).recall().to_numpy().tolist()
        for protocol in ("evalb", "standard")
    )
    assert evalb == [["NP", 2, 0, 50], ["VP", 2, 100, 0], ["S", 1, 100, 100]]
    assert standard == [["VP", 2, 100, 0], ["NP", 1, 0, 100]]


def test_nothing_to_score_is_an_error():
    with pytest.raises(InputError, match="no sentence has two words"):
        gold_of("(S (N owls) (. .))")


def test_derived_trees_say_so():
    tree = DependencyTree(("a", "b", "."), (2, 0, 2), ("N", "V", "."))
    assert (Gold.of([tree], ["."]).derived, gold_of(SENTENCE).derived) == (True, False)


@pytest.mark.parametrize("keep_punctuation", [False, True])
def test_a_kept_digest_is_that_of_the_trees_and_spares_reading_them(keep_punctuation):
    grid = ModelGrid(get_scale("smoke"), "ptb-sample", keep_punctuation=keep_punctuation)
    german = Language.load("German", "german-dependencies")
    jobs = [grid.extraction_job("gpt2", 0), grid.chance_job("parsers", german, Scoring())]
    digests = {job: job.identity["data"] for job in with_ancestors(jobs)}
    assert "splits" not in vars(grid)
    for job, by_name in digests.items():
        assert by_name == {name: data.digest for name, data in job.data.items()}
