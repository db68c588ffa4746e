"""Frozen encoders: extract, store, fit, compare."""
