"""The HTML reports: one self-contained page about a fitted model."""
