"""Each format of treebank has a strict, streaming reader. Start reading at `treebank.py`."""
