"""Experiments, their stored results, and the claims on them. Start reading at `study.py`."""
