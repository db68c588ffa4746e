"""Tokenizers, windows and alignment."""
