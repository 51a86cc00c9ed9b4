"""`curves=` and `interactions=` on the sparse estimators."""
