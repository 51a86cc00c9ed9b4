"""The matrix completer and the matrix sensor."""
