"""The bias of a regression on filled tables, and how often its 95% interval holds the whole table's slope."""

import warnings

import numpy as np

from benchmarks.completion_analyses import ANALYSES, DRAWS
from tacitfit import MatrixCompleter, pool

REPEATS = 100


def estimates(analysis, given):
    """Each method's slopes, and the ends of their intervals."""
    model = MatrixCompleter().set_output(transform="pandas").fit(given)
    pooled = pool(*zip(*map(analysis.slopes, model.sample(given, DRAWS)), strict=True))
    slopes, errors = analysis.slopes(model.transform(given))
    return [pooled[["estimate", "low", "high"]].T, [slopes, slopes - 1.96 * errors, slopes + 1.96 * errors]]


def run():
    for name, analysis in ANALYSES.items():
        whole = analysis.whole()
        truth = analysis.slopes(whole)[0]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there are outliers
            results = np.array([estimates(analysis, analysis.given(whole, seed)) for seed in range(REPEATS)])
        for method, (slopes, low, high) in zip(
            ("sample", "transform"), results.transpose(1, 2, 0, 3), strict=True
        ):
            for at, column in enumerate(analysis.hidden):
                yield {
                    "table": name,
                    "method": method,
                    "column": column,
                    "bias": np.mean(slopes[:, at] / truth[at] - 1),
                    "its_standard_error": np.std(slopes[:, at] / truth[at]) / np.sqrt(REPEATS),
                    "coverage": np.mean((low[:, at] <= truth[at]) & (truth[at] <= high[:, at])),
                }
