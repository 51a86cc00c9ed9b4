"""Choosing the operator for a user's X."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._flow.threads import Workers
from tacitfit._operators.dense_design import DenseDesign
from tacitfit._operators.design import Design
from tacitfit._operators.sparse_design import SparseDesign


def as_design(X: Any, workers: Workers, device: Any = None) -> Design:
    return SparseDesign(X, workers) if sp.issparse(X) else DenseDesign(X, workers)
