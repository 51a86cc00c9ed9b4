"""A table as `discover` should see it when effects may be curved."""

from dataclasses import replace

import numpy as np

from tacitfit._estimators.sparse.curves.expansion import Expansion
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.curves.bases import testing_basis
from tacitfit._features.terms import Terms
from tacitfit._operators.binned_design import BinnedDesign
from tacitfit._sparse.path.layout import Layout

_KNOTS = 200
"""More than a fit has, for the same reason as the bends."""


def with_bends(prepared: Prepared) -> tuple[Prepared, np.ndarray]:
    """Return the same problem on derived columns, and for each of these the feature that it stands for.

    A column is one group: its own features, and then a few bends that are orthogonal to them. Another
    column could pass for what the bends miss of a curve, so their number grows with the rows, and with
    the evidence that the column bends.
    """
    expansion = Expansion(prepared)
    residuals = prepared.problem().null.residuals[-1:]
    line, bins, freedom = expansion.tests(np.arange(len(expansion.axes)), residuals)
    bends = np.count_nonzero(expansion.share) ** 0.25 + np.sqrt(np.maximum(bins - line - freedom, 0))[0] / 2
    axes, binned = zip(
        *(expansion.binned(number, _KNOTS) for number in range(len(expansion.axes))), strict=True
    )
    bases = [testing_basis(axis, round(count)) for axis, count in zip(axes, bends, strict=True)]
    owners = np.repeat(expansion.features, [basis.shape[1] for basis in bases])
    features = np.concatenate(
        [
            np.arange(*axis.features) if axis.kind == "levels" else np.full(basis.shape[1], axis.features[0])
            for axis, basis in zip(axes, bases, strict=True)
        ]
    )
    is_centred, workers = np.ones(len(features), bool), prepared.design.workers
    derived = replace(
        prepared,
        design=BinnedDesign([[each] for each in binned], bases, expansion.share, is_centred, workers),
        terms=Terms.plain(len(features), None),
        layout=Layout.of(len(features), owners, np.flatnonzero(np.isin(features, prepared.layout.kept))),
        priority=None if prepared.priority is None else prepared.priority[features],
        curves=None,
    )
    return derived, features
