"""Flags in, one call, a table out."""
