"""Scales, the result store, and each paper's grid of jobs and claims."""
