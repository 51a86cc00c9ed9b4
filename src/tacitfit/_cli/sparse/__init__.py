"""What `fit` and `predict` do with their flags for a sparse model."""
