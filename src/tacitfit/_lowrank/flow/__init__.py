"""Factors, the steps that move them, and the record of a run."""
