"""This package finds, fetches and splits corpora. Start reading at `treebanks.py` or `text.py`."""
