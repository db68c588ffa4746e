"""HTML and plots, drawn from a run folder alone."""
