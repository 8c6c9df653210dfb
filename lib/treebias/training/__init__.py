"""Tokenizers, GPT-2, the one training loop, and the move from structure to text."""
