"""A time series as a problem with independent rows. No block of a random walk is independent of the next."""

from dataclasses import replace

import numpy as np

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.sampling import follows_time
from tacitfit._features.sampling import Sampling
from tacitfit._flow.folds import make_splits
from tacitfit._inference.findings.holes import Holes
from tacitfit._inference.findings.search import Problem
from tacitfit._inference.findings.series import Whitening


def needs_prewhitening(prepared: Prepared) -> bool:
    """Tell whether this is least squares on a single series, whose residuals follow their past."""
    sampling, response = prepared.sampling, prepared.response
    is_one_series = sampling.groups is None and sampling.series is None
    return response.family.is_squared and is_one_series and follows_time(sampling, prepared.design, response)


def prewhitened(prepared: Prepared, trend_terms: int = 0) -> Prepared:
    """Filter y and the terms as Cochrane and Orcutt do, by the residuals of the kept terms."""
    terms = np.arange(prepared.design.shape[1])
    problem = Problem(
        prepared.design,
        prepared.response,
        prepared.layout,
        sources=terms,
        groups=None,
        holes=Holes(),
        is_excluded=terms < 0,
        positive=False,
        lags=np.zeros_like(terms),
        trend_terms=trend_terms,
    )
    problem = Whitening(problem, prepared.sampling).problem(leads=terms[:0])
    response, blocks = problem.response, problem.groups
    splits = make_splits(
        None, response.target[0], response.weights, strata=None, groups=blocks, random_state=0
    )
    sampling = Sampling(len(response.weights), blocks)
    return replace(prepared, design=problem.design, response=response, sampling=sampling, splits=splits)
