"""From a user's X to an operator and its terms, for every estimator."""
