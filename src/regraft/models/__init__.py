"""Encoder, pooling and heads as one module."""
