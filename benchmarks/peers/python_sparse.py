"""adelie or abess with cross-validation, once for each column of `folds`. Runs in the peers' environment."""

import json
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np

options = json.loads(Path("options.json").read_text())


def read(name):
    return np.fromfile(f"{name}.bin").reshape(options["shapes"][name], order="F")


def prepare_adelie(X, y, fold):
    import adelie

    # adelie takes no folds, but cuts a seeded permutation into runs. Order the rows so that those are ours.
    permutation = np.random.RandomState(0).choice(len(y), len(y), replace=False)
    largest_first = np.lexsort((fold, -np.bincount(fold)[fold]))
    rows = largest_first[np.argsort(permutation)]
    X, y = X[rows], y[rows]
    mean, scale = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0)
    groups = options.get("groups") if X.shape[1] == options["shapes"]["X"][1] else None
    if groups:  # their columns keep the scales that they were given
        scale = np.ones(X.shape[1])
    X, family = np.asfortranarray((X - mean) / scale), options["family"]

    def fit():
        if family == "cox":
            loss = adelie.glm.cox(np.zeros(len(y)) - 1, y[:, 0].copy(), y[:, 1].copy())
        elif family == "multinomial":
            loss = adelie.glm.multinomial((y[:, None] == np.unique(y)).astype(float))
        else:
            loss = getattr(adelie.glm, family)(y)
        shared = {"progress_bar": False, "n_threads": 1, "intercept": family != "cox"}
        shared["groups"] = groups and np.array(groups)
        tuned = adelie.cv_grpnet(X, loss, n_folds=int(fold.max()), seed=0, **shared)
        state = tuned.fit(X, loss, **shared)
        coef = state.betas[-1].toarray().reshape(len(scale), -1).T / scale
        return np.column_stack([np.ravel(state.intercepts[-1]) - coef @ mean, coef])

    return fit


def prepare_abess(X, y, fold):
    import abess

    def fit():
        model = abess.LinearRegression(cv=int(fold.max()), thread=1).fit(X, y, cv_fold_id=fold)
        return np.append(model.intercept_, model.coef_)[None]

    return fit


def main():
    X, y, folds = read("X"), read("y"), read("folds").astype(int)
    prepare = {"adelie": prepare_adelie, "abess": prepare_abess}[options["peer"]]
    warm = folds[:, 0] > 0
    prepare(np.random.default_rng(0).normal(size=(warm.sum(), 5)), y[warm], folds[warm, 0])()
    results = []
    for fold in folds.T:
        fit = prepare(X[fold > 0], y[fold > 0], fold[fold > 0])
        began = time.process_time()
        weights = fit()
        seconds = time.process_time() - began
        results.append({"seconds": seconds, "weights": weights.tolist(), "version": version(options["peer"])})
    Path("result.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
