"""Text to layers of vectors."""
