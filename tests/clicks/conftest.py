import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_log():
    def make(n_users=400, n_items=60, n_tastes=4, size=6, seed=0):
        """A user picks only items whose number is their own, modulo `n_tastes`. Low ones are popular."""
        random, rows = np.random.default_rng(seed), []
        for user in range(n_users):
            own = np.arange(user % n_tastes, n_items, n_tastes)
            chances = 1 / np.arange(3, len(own) + 3)
            rows += [
                (user, item) for item in random.choice(own, size, replace=False, p=chances / chances.sum())
            ]
        return pd.DataFrame(rows, columns=["user", "item"])

    return make
