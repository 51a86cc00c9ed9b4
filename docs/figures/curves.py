"""Draw curves.png: `python docs/figures/curves.py`. The data are simulated."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from tacitfit import SparseRegressor, plot

random, n = np.random.default_rng(0), 2000
X = pd.DataFrame(
    {
        "temperature": random.normal(15, 8, n),
        "wind": random.gamma(3, 4, n),
        "price": random.uniform(1, 5, n),
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.uniform(0, 365, n), "D"),
        "weather": random.choice(["clear", "cloud", "rain"], n, p=[0.5, 0.3, 0.2]),
    }
)
hour = X["time"].dt.hour + X["time"].dt.minute / 60
rentals = (
    90 * np.exp(-(((X["temperature"] - 22) / 10) ** 2))
    + 60 * np.exp(-(((hour - 8) / 1.5) ** 2))
    + 80 * np.exp(-(((hour - 17.5) / 2) ** 2))
    - 12 * X["price"]
    - 40 * np.tanh(np.maximum(X["wind"] - 12, 0) / 8)
    + X["weather"].map({"clear": 0, "cloud": -10, "rain": -45})
    + 6 * (X["price"] - 3) * np.tanh((X["temperature"] - 15) / 5)
    + random.normal(150, 20, n)
)
model = SparseRegressor(curves=True, interactions=5).fit(X, rentals)
plot.curves(model, list(model.coef_table().index[:6]))
plt.savefig(Path(__file__).with_suffix(".png"), dpi=110)
