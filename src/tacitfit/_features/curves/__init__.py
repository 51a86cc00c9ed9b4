"""Curves and pairs: the axes that they lie on, their bases, the search for them, and the fitted terms."""
