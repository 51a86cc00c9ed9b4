"""An estimator's data and arguments in the engine's terms. Fits and findings both start from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._families.family import Response
from tacitfit._features.curves.request import Request
from tacitfit._features.encoder import Encoder
from tacitfit._features.gaps import Encoded, Gaps
from tacitfit._features.levels import FactorsByName
from tacitfit._features.sampling import Sampling
from tacitfit._features.terms import Terms
from tacitfit._flow.folds import Split
from tacitfit._flow.progress import Meter
from tacitfit._operators.design import Design
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._sparse.tuning.run import Settings
from tacitfit._sparse.tuning.search import Search, fit_problem


@dataclass(frozen=True)
class Prepared:
    X: Any
    """As the user gave it."""
    table: FactorsByName
    """The part of X that is a DataFrame."""
    y: Any
    encoder: Encoder
    encoded: Encoded
    design: Design
    response: Response
    terms: Terms
    layout: Layout
    priority: np.ndarray | None
    sampling: Sampling
    splits: list[Split]
    standardize: bool
    positive: bool
    meter: Meter
    curves: Request | None = None

    @property
    def gaps(self) -> Gaps:
        return self.encoded.gaps

    @property
    def names(self) -> Sequence[str] | None:
        return self.terms.names

    @property
    def owners(self) -> list[str] | None:
        """The name of each term's column."""
        columns = self.terms.columns
        return None if columns is None else [columns[position] for position in self.terms.source]

    def values(self, terms: np.ndarray) -> np.ndarray:
        """These few terms, in rising order, on the rows that have weight: (terms, rows)."""
        block = self.design.columns(terms)
        return (block.toarray() if isinstance(block, sp.csr_array) else block)[:, self.response.weights > 0]

    def problem(self) -> SparseProblem:
        return SparseProblem(
            self.design,
            self.response,
            self.layout,
            self.splits,
            standardize=self.standardize,
            positive=self.positive,
            priority=self.priority,
        )

    def fit(self, search: Search, settings: Settings) -> Fitted:
        """Fit the linear model."""
        return fit_problem(self.problem(), search, settings, self.meter)

    def pilot(self) -> Fitted:
        """A quick fit, which is never dense."""
        return self.fit(Search(3, None, may_be_dense=False), Settings(np.array([0.0, 1.0]), "best", None))


def strongest_terms(fitted: Fitted) -> np.ndarray:
    """Those with a weight, by how far they move the prediction."""
    return np.flatnonzero(fitted.coef.any(axis=0))[np.argsort(-fitted.effects, kind="stable")]
