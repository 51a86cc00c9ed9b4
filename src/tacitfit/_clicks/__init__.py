"""The engine of `Recommender`: the flow on a matrix of clicks, where it has a closed form."""
