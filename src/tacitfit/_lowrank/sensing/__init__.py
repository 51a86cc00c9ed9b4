"""General linear measurements as a loss for the flow."""
