"""Sparse recovery from products with an operator and its adjoint: the engine of `SparseSensor`.

Everything below `recovery` works on a scaled problem, whose columns and measurements have mean square 1.
"""
