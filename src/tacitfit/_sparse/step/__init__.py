"""One implicit time step on a working set."""
