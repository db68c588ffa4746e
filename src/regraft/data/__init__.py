"""Readers: files and frames to rows of cells."""
