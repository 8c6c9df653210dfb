"""This package is behind `treebias run` and `treebias store`: it executes notebooks and reports."""
