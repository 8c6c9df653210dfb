"""Reading treebanks, text and models, fetching corpora, and parsing text with Stanza."""
