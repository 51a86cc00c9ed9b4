"""M3: exact line search keeps the bias of small steps only while it is clipped."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import BLUE, add_legend, level, log_ticks, median_curve, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.matrix.cases import CASES, STEP, make_case
from tacitfit._experiments.verdicts import Verdict, check

CAPS = (1, 10, 100, 1000)


def run(n_iter: int, case: str, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    problem = make_case(case, rng)
    start_seed = rng.integers(2**32)
    fixed = problem.score(problem.descend(n_iter=round(n_iter / STEP), random_state=start_seed))
    fits = {
        cap: problem.descend(line_search=True, step=cap, n_iter=n_iter, random_state=start_seed)
        for cap in CAPS
    }
    table = pd.DataFrame([{"cap": cap, **problem.score(X)} for cap, X in fits.items()])
    return table.assign(fixed_step_error=fixed["error"], fixed_step_nuclear_norm=fixed["nuclear_norm"])


def trials(options: Options) -> list[Trial]:
    return grid(run, n_iter=[300 if options.quick else 2000], case=CASES, seed=options.seeds(3))


def judge(table: pd.DataFrame) -> list[Verdict]:
    errors = table.error[(table.case == "a") & (table.cap == 1)]
    clipped = check("error in case (a) with a cap of 1", errors, below=0.01)
    return [Verdict("M3: clipped line search does as well as small steps", [clipped])]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("Line search matches small steps only while its cap is low", 3)
    for ax, (case, fits) in zip(axes, table.groupby("case"), strict=True):
        # Nothing recovers case (c), so only its nuclear norm tells the methods apart.
        column, label = ("nuclear_norm", "nuclear norm") if case == "c" else ("error", "relative error")
        median_curve(ax, fits, "cap", column, color=BLUE, label="clipped exact line search", marker="o")
        level(ax, fits[f"fixed_step_{column}"].median(), f"fixed step of {STEP}")
        log_ticks(ax, fits.cap)
        ax.set(title=CASES[case], xlabel="cap on the step", ylabel=label, ylim=(0, 1.1 * fits[column].max()))
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="line-search",
    aliases=("M3",),
    settings="The problems of `factorization` at full width, from its small start, for at most 2,000 "
    "iterations; 3 draws. The cap was not published, so four are tried.",
    trials=trials,
    judge=judge,
    draw=draw,
)
