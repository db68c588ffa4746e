"""A saved model to a folder that runs without regraft, checked against the original."""
