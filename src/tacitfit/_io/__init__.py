"""Reading and writing: tables, entries and the saved-model container."""
