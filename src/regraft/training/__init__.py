"""The one training loop, with its schedules and checkpoints."""
