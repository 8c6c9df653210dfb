"""Perplexity, scores on structure, and the BabyLM tasks."""
