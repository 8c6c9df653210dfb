"""A runnable edition of two papers on syntax and language models.

`treebias.api` holds the public Python interface.
"""

__version__ = "0.3.0"
