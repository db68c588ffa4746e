"""One module per command, holding its public function."""
