"""Using a completed matrix: its cells, new rows and ranked lists."""
