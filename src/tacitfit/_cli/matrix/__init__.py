"""What `complete` and `predict` do with their flags for a completer."""
