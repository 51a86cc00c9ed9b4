import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_table():
    """Return a function that gives a table, and the true effect of each column that has one."""

    def make(rows=1000, seed=0):
        random = np.random.default_rng(seed)
        names = ["wave", "bowl", "slope", "step", "noise", "static"]
        X = pd.DataFrame(random.uniform(-2, 2, (rows, len(names))), columns=names)
        X["city"] = random.choice(["Oslo", "Rome", "Lima"], rows, p=[0.5, 0.3, 0.2])
        effects = {
            "wave": np.sin(3 * X["wave"]),
            "bowl": 0.6 * X["bowl"] ** 2,
            "slope": 0.5 * X["slope"],
            "step": np.tanh(4 * X["step"]),
            "city": X["city"].map({"Oslo": 0.0, "Rome": 1.0, "Lima": -0.5}),
        }
        return X, pd.DataFrame(effects), random

    return make
