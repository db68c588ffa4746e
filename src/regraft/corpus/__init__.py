"""Running text: from files to documents, and on to pieces in mapped files."""
