"""The low-rank engine: gradient flow on a wide factorization, for completion and sensing."""
