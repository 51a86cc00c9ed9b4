"""Files that are kept: the model container, and writes that a failure leaves whole."""
