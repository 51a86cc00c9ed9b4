"""The sparse regressor, classifier and Cox model."""
