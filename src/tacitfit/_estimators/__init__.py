"""The scikit-learn faces: validate, call an engine, store the result."""
