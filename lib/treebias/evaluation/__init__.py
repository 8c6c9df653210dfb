"""This package scores a causal language model on the BabyLM tasks, or on a user's minimal pairs.

Start reading at `suite.evaluate`. It has `tasks` read the items, and `scoring` score them.
`several` compares models.
"""
