"""The sparse engine: gradient flow on w = u^N - v^N, stepped implicitly in its dual."""
