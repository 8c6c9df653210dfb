"""A strict streaming reader for each format of treebank."""
