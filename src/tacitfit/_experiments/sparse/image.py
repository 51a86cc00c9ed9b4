"""An image that is mostly blank, recovered from half as many measurements as it has pixels."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.image import imread
from sklearn.datasets import load_digits

from tacitfit._experiments.drawing import first_draw, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial
from tacitfit._experiments.sparse.runs import usual_step
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.datasets import make_sparse_problem
from tacitfit.descent import sparse_descent

START, ITERATIONS, DEPTHS = 1e-3, 10_000, (2, 3, 5)
LONGEST_SIDE = 28
MOST_INK = 0.2
# Fainter marks are the noise of compression or of paper, and would count as ink.
FAINTEST_INK = 0.05


def load_ink(path: Path | None) -> np.ndarray:
    """Return each pixel's distance from the background, 0 to 1, with a margin that makes it sparse."""
    ink = load_digits().images[0] if path is None else _shrunk(_distance_from_background(path))
    if not ink.any():
        raise ValueError(f"The image {path} is all one colour, so there is nothing to recover.")
    ink = np.where(ink >= FAINTEST_INK * ink.max(), ink / ink.max(), 0)
    while np.mean(ink > 0) > MOST_INK:
        ink = np.pad(ink, 1)
    return ink


def _distance_from_background(path: Path) -> np.ndarray:
    try:
        pixels = np.atleast_3d(imread(path)).astype(np.float32)
    except SyntaxError as error:  # what Pillow raises for a broken PNG
        raise ValueError(f"Cannot read the image {path}: {error}.") from error
    if pixels.shape[2] == 4:  # what lies under a transparent pixel is not part of the picture
        pixels[..., :3] *= pixels[..., 3:] / max(1, pixels[..., 3].max())
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return np.abs(pixels - np.median(border, axis=0)).max(axis=2)


def _shrunk(ink: np.ndarray) -> np.ndarray:
    """Sum over square blocks, so that the cost of the experiment has a limit."""
    block = math.ceil(max(ink.shape) / LONGEST_SIDE)
    for axis, size in enumerate(ink.shape):
        ink = np.add.reduceat(ink, np.arange(0, size, block), axis=axis, dtype=float)
    return ink


def run(ink: np.ndarray, depth: int, seed: int) -> pd.DataFrame:
    truth = ink.ravel()
    X, _, _ = make_sparse_problem(truth.size // 2, truth.size, 0, random_state=seed)
    alpha, step = START ** (1 / depth), usual_step(depth)
    path = sparse_descent(X, X @ truth, depth=depth, alpha=alpha, step=step, n_iter=ITERATIONS, positive=True)
    rows, columns = np.indices(ink.shape).reshape(2, -1)
    images = {
        "truth": truth,
        "least_norm": np.linalg.lstsq(X, X @ truth)[0],
        "fitted": path.at(path.times[-1]),
    }
    return pd.DataFrame({"row": rows, "column": columns, **images})


def trials(options: Options) -> list[Trial]:
    ink = load_ink(options.image)
    seeds = options.seeds(1 if options.image else 3)
    return [Trial(run, ink, depth=depth, seed=seed) for depth in DEPTHS for seed in seeds]


def _error(pixels: pd.DataFrame, image: str = "fitted") -> float:
    return float(np.linalg.norm(pixels[image] - pixels.truth) / np.linalg.norm(pixels.truth))


def judge(table: pd.DataFrame) -> list[Verdict]:
    errors = table.groupby(["depth", "seed"]).apply(_error)
    checks = [check(f"relative error at depth {depth}", errors[depth], below=0.15) for depth in DEPTHS]
    return [Verdict("Image: every depth recovers it from half as many measurements as pixels", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("An image from half as many random measurements as pixels", 5)
    figure.set_size_inches(10.5, 3)
    runs = dict(list(first_draw(table).groupby("depth")))
    pictures = [("the image", runs[2], "truth"), ("least-norm fit", runs[2], "least_norm")]
    pictures += [(f"depth {depth}", pixels, "fitted") for depth, pixels in runs.items()]
    for ax, (title, pixels, image) in zip(axes, pictures, strict=True):
        ax.imshow(pixels.pivot(index="row", columns="column", values=image), cmap="gray_r", vmin=0, vmax=1)
        error = "" if image == "truth" else f"relative error {_error(pixels, image):.2g}"
        ax.set(title=title, xlabel=error, xticks=[], yticks=[])
        ax.spines[:].set_visible(True)
    return figure


EXPERIMENT = Experiment(
    name="image",
    aliases=("MNIST",),
    settings="The non-negative model, no noise, start 0.001, 10,000 iterations; 3 draws, or 1 of your own "
    "image. These are working settings: fair +-1 measurements and step 1/(5N^2). The authors' code draws +1 "
    "a quarter of the time, which forces a step 40 times smaller and recovers the image only roughly.",
    trials=trials,
    judge=judge,
    draw=draw,
)
