"""Labelled data to inputs, targets and splits."""
