"""Filling real tables: outliers, missingness patterns, time order, limits, intervals and draws."""
