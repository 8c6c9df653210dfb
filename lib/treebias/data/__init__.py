"""This package reads treebanks, text and models, fetches corpora, and parses text with Stanza."""
