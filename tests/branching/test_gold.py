"""Making a treebank ready for scoring."""

import pytest

from treebias.api import audit
from treebias.branching.gold import Gold
from treebias.core.errors import InputError
from treebias.core.trees import DependencyTree
from treebias.data.trees.brackets import parse_tree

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
