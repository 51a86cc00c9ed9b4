"""Runs of the flow, and the model that is made from them."""
