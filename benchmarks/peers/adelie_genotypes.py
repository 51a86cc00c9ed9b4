"""adelie's cross-validated lasso on its own genotype matrix. Runs in the peers' environment."""

import json
import time
from pathlib import Path

import adelie
import numpy as np

options = json.loads(Path("options.json").read_text())
y, covariates = (np.fromfile(f"{name}.bin").reshape(options["shapes"][name], order="F") for name in "yZ")
file = adelie.io.snp_unphased("calls.snpdat")
file.write(np.load(options["calls"]))  # converting is not timed
file.read()

began = time.process_time()
calls = adelie.matrix.snp_unphased(file)
X = adelie.matrix.standardize(adelie.matrix.concatenate([calls, adelie.matrix.dense(covariates)], axis=1))
loss, penalty = adelie.glm.gaussian(y), np.append(np.ones(calls.shape[1]), np.zeros(covariates.shape[1]))
shared = {"penalty": penalty, "progress_bar": False, "n_threads": 1}
state = adelie.cv_grpnet(X, loss, n_folds=5, seed=0, **shared).fit(X, loss, **shared)
seconds = time.process_time() - began
weights = (state.betas[-1].toarray()[0] / X._scales)[: calls.shape[1]]
Path("result.json").write_text(json.dumps({"seconds": seconds, "weights": weights.tolist()}))
