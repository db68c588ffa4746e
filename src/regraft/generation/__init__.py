"""A language model at work: writing, filling blanks, and saying how likely a text is."""
