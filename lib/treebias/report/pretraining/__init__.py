"""The figures, tables and sentences of Ju et al.'s notebooks."""
