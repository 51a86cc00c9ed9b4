"""The README's picture: `python docs/figures/idea.py [FILE.png]`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tacitfit import SparseRegressor

TRUE_WEIGHTS = np.array([4.0, -2.6, 1.7, -1.1, 0.7])
BLUE, GREY, RED = "#0072b2", "#999999", "#d55e00"

random = np.random.default_rng(0)
X = random.normal(size=(200, 1000))
y = X[:, : len(TRUE_WEIGHTS)] @ TRUE_WEIGHTS + random.normal(size=len(X))
model = SparseRegressor(depth=3, average=0).fit(X, y)
path, stop = model.path_, model.stop_time_
true, others = np.split(path.coefs, [len(TRUE_WEIGHTS)], axis=1)

figure = Figure(figsize=(8, 4.6), layout="constrained")
weights, loss = figure.subplots(2, sharex=True, height_ratios=[2, 1])
weights.plot(path.times, others[:, others.any(axis=0)], color=GREY, linewidth=1)[0].set_label("the other 995")
weights.plot(path.times, true, color=BLUE, linewidth=2)[0].set_label("the 5 columns that matter")
weights.plot([stop] * len(TRUE_WEIGHTS), TRUE_WEIGHTS, "o", color="black", ms=4, label="their true weights")
weights.set(ylabel="weight", title="Weights enter one by one, the strongest first")
weights.legend(frameon=False, loc="lower left", reverse=True)
loss.plot(path.times, path.cv_loss, color="black", label="held-out rows")
loss.plot(path.times, path.train_loss, color=GREY, linestyle=":", label="training rows")
loss.set(ylabel="loss", yscale="log", xscale="log", xlabel="training time")
loss.set_xlim(path.times[true.any(axis=1)][0] / 4, path.times[-1])
loss.legend(frameon=False, loc="lower left")
corner = {"ha": "right", "va": "top", "transform": loss.get_xaxis_transform()}
loss.text(stop, 0.95, "stop at the least held-out loss ", color=RED, **corner)
for ax in (weights, loss):
    ax.axvline(stop, color=RED, linewidth=1)
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_suffix(".png"), dpi=110)
