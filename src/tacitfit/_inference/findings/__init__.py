"""The search behind `discover`."""
