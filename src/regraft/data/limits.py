"""The most that is read. Past a limit, the input is refused."""

FILE_BYTES = 2_000_000_000  # As stored, and unpacked.
CELL_CHARACTERS = 10_000_000
LINE_CHARACTERS = 50_000_000
COLUMNS = 5_000
NESTING = 50
CLASSES = 10_000
SHEET_CELLS = 100_000_000
FILES = 2_000_000  # In a folder or an archive.
