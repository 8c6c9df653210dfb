"""The figures, tables and sentences of Li et al.'s notebooks, and of an audit."""
