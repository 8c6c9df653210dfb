"""Tokenizers, GPT-2, BERT and AWD-LSTM, and the one training loop."""
