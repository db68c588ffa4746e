"""Objectives on running text. Each marks its targets in a passage, and scores them."""
