"""How the rows were sampled: independently, in groups, or as a time series."""

from tacitfit._features.sampling.record import Sampling

__all__ = ["Sampling"]
