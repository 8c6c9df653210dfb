"""Tree types, and a strict streaming reader for each treebank format."""

from treebias.trees.brackets import parse_tree
from treebias.trees.treebank import Treebank
from treebias.trees.types import DependencyTree, Formalism, Phrase, Sentence, Tree

__all__ = ["DependencyTree", "Formalism", "Phrase", "Sentence", "Tree", "Treebank", "parse_tree"]
