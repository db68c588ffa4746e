"""Named systems as plain configuration."""
