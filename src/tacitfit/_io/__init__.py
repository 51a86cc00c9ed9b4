"""A file as a typed DataFrame or a matrix, and back. All guessing about formats is here."""
