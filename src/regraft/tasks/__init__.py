"""Labelled data to inputs, targets and splits.

Start at `loading.load_task`. It has `opening` settle a source's columns, by `tables` or by one of
the `rules`, and makes a `task.Task`. `splits` numbers and divides its examples, `targets` turns
their answers into arrays, and `scoring` compares predictions with those.
"""
