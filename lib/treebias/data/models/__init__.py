"""This package saves our models, and loads those that others have trained."""
