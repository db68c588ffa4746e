"""Shared value types, errors and run folders."""
