"""One module per suite. Each has `run()`, which yields one dict per row of results."""
