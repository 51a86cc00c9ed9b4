"""The flow of every fold over time, on the columns that are active."""
