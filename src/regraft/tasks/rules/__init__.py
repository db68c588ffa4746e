"""The linguistic tasks of Liu et al. 2019, each a rule that makes examples of a corpus."""
