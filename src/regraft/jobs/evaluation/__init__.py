"""The ways in which `evaluate` scores a model: a module for each sort of data."""
