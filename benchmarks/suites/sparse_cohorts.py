"""Cox models with strata and late entry beside cv.glmnet, and what a prior on the columns gains."""

import numpy as np
from sklearn.model_selection import PredefinedSplit

import tacitfit
from benchmarks.measuring import cpu_timed
from benchmarks.peers.external import run_script
from benchmarks.peers.sparse import fold_numbers
from tacitfit.datasets import make_sparse_problem

COHORTS = [(500, 1000, "breslow"), (500, 1000, "efron"), (5000, 200, "efron")]
PRIOR_SEEDS = 20


def cohort(rows, columns):
    """Ten true columns and four strata. Times are rounded, so that events tie."""
    X, _, truth = make_sparse_problem(rows, columns, 10, weights=0.5, entries="normal", correlation=0.5)
    random = np.random.default_rng(1)
    stratum, start = random.integers(4, size=rows), random.uniform(0, 5, rows)
    wait, followed = random.exponential((2 + 2 * stratum) * np.exp(-X @ truth)), random.uniform(2, 10, rows)
    stop = np.ceil(10 * (start + np.minimum(wait, followed))) / 10
    return X, np.column_stack([start, stop, wait < followed]), stratum, truth


def survival_rows(rows, columns, ties):
    X, y, stratum, truth = cohort(rows, columns)
    folds = fold_numbers(y[:, 1:], "cox", 0)
    model = tacitfit.SparseCox(ties=ties, cv=PredefinedSplit(folds)).fit(X[:, :20], y, strata=stratum)
    _, seconds = cpu_timed(model.fit, X, y, strata=stratum)
    peer = run_script("cohort_glmnet.R", {"X": X, "y": np.column_stack([y, stratum, folds])}, {"ties": ties})
    ours = {"seconds": seconds, "weights": model.coef_, "version": tacitfit.__version__}
    for method, fit in {"tacitfit": ours, "glmnet": peer}.items():
        yield {
            "problem": f"{rows} x {columns}, {ties}",
            "method": method,
            "version": fit["version"],
            "seconds": fit["seconds"],
            "error": np.sum((fit["weights"] - truth) ** 2),
            "nonzero": np.count_nonzero(fit["weights"]),
        }


def prior_rows():
    """Each prior doubles a tenth of the columns, among them all, half or none of the true ones."""
    errors = {}
    for seed in range(PRIOR_SEEDS):
        X, y, truth = make_sparse_problem(100, 1000, 8, noise=2, entries="normal", random_state=seed)
        true, false = np.flatnonzero(truth), np.flatnonzero(truth == 0)
        priors = {"no prior": None, "equal priorities": np.full(1000, 2)}
        for name, known in {"good prior": 8, "half right": 4, "wrong prior": 0}.items():
            priors[name] = dict.fromkeys([*true[:known], *false[: 100 - known]], 2)
        for name, priority in priors.items():
            coef = tacitfit.SparseRegressor(feature_priority=priority).fit(X, y).coef_
            errors.setdefault(name, []).append(np.sum((coef - truth) ** 2))
    for name, values in errors.items():
        yield {"problem": "priorities", "method": name, "seeds": PRIOR_SEEDS, "error": np.mean(values)}


def run():
    for shape in COHORTS:
        yield from survival_rows(*shape)
    yield from prior_rows()
