"""`treebias run` and `treebias store`: jobs, notebooks, the verdict and the report."""
