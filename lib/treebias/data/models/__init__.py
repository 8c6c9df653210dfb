"""Saving our models, and loading those that others have trained."""
