"""What can be said of a fit: which columns are real, and how well it predicts."""
