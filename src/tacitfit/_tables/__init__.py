"""Reading and writing tables, and the record of how one was encoded."""
