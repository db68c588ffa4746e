"""Losses, and how each lays out a batch."""
