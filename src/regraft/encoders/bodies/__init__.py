"""The architectures that transformers lacks, and what a user writes to add one."""
