"""The one adapter to transformers: its encoders, their heads, and new models of its kinds."""
