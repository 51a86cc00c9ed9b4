"""Which starts to try, when to stop each, and the replay on all the data."""
