"""Scoring models: perplexity on text, and how much of the structure was learned."""
