"""Experiments that test the first paper further, or join it to the second."""
