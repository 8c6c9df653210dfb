"""The names that notebooks import."""
