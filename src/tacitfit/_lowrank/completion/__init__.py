"""Observed entries as a loss for the flow: their units, and the pass over them."""
