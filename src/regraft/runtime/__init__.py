"""Predicting without torch."""
