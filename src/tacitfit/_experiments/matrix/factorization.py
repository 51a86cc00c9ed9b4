"""M1, M2 and M4: a small start finds a low nuclear norm, and often the truth, at any width."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import (
    BLUE,
    GREEN,
    GREY,
    RED,
    add_legend,
    level,
    log_ticks,
    median_curve,
    panels,
)
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.matrix.baselines import minimum_nuclear_norm, projected_descent, svd_start
from tacitfit._experiments.matrix.cases import CASES, ITERATIONS, SIZE, TOL, WORKING_SETTINGS, make_case
from tacitfit._experiments.verdicts import Verdict, check

SMALL, LARGE, SVD = "small start", "large start", "SVD start"
PROJECTED, CONVEX = "projected descent on X", "minimum nuclear norm"
COLORS = {SMALL: BLUE, LARGE: RED, SVD: GREEN}
WIDTHS, QUICK_WIDTHS = (2, 3, 5, 10, 20, SIZE), (10, SIZE)


def run(widths: tuple[int, ...], n_iter: int, case: str, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    problem = make_case(case, rng)
    projected = projected_descent(problem.A, problem.y, tol=TOL, n_iter=n_iter)
    fits = {
        (PROJECTED, SIZE): projected,
        (CONVEX, SIZE): minimum_nuclear_norm(problem.A, problem.y, psd=True),
    }
    for width in widths:
        direction = rng.standard_normal((SIZE, width))
        for method, norm in ((SMALL, 1e-4), (LARGE, 1.0)):
            start = [direction * norm / np.linalg.norm(direction)]
            fits[method, width] = problem.descend(start=start, n_iter=n_iter)
            # Steps of up to 1 cover the same flow time in a quarter of the iterations.
            searched = problem.descend(start=start, line_search=True, step=1.0, n_iter=n_iter // 4)
            fits[f"{method}, line search", width] = searched
        fits[SVD, width] = problem.descend(start=[svd_start(projected, width)], n_iter=n_iter)
    rows = [{"method": method, "width": width, **problem.score(X)} for (method, width), X in fits.items()]
    table = pd.DataFrame(rows)
    return table.assign(over_minimum=table.nuclear_norm / table.nuclear_norm[table.method == CONVEX].item())


def trials(options: Options) -> list[Trial]:
    sizes = (QUICK_WIDTHS, 2000) if options.quick else (WIDTHS, ITERATIONS)
    return grid(Trial(run, *sizes), case=CASES, seed=options.seeds(3))


def judge(table: pd.DataFrame) -> list[Verdict]:
    fits = table.set_index(["width", "case", "method"]).sort_index()
    full, narrow = fits.loc[SIZE], fits.loc[10]

    def contrast(claim: str, case: str, column: str, small: float, large: float, projected: float) -> Verdict:
        values = full.loc[case][column]
        name = "error" if column == "error" else "nuclear norm over the minimum"
        checks = [
            check(f"{name} from the small start", values[SMALL], below=small),
            check("from the large start", values[LARGE], above=large),
            check(f"of {PROJECTED}", values[PROJECTED], above=projected),
        ]
        return Verdict(claim, checks)

    unrecovered = [
        check("relative residual", full.residual["c"], below=1e-3),
        check("error of every method", full.error["c"], above=0.9),
    ]
    any_width = [
        check("error at width 10 from the small start", narrow.error["a"][SMALL], below=0.01),
        check("from the SVD start", narrow.error["a"][SVD], above=0.3),
    ]
    return [
        contrast(
            "M1a: a small start recovers a rank-2 matrix with no rank limit", "a", "error", 0.01, 0.3, 0.5
        ),
        contrast("M1b: and a nearly low-rank one, approximately", "b", "error", 0.13, 0.25, 0.5),
        Verdict("M1c: with 25 measurements every method fits, and none recovers", unrecovered),
        contrast(
            "M2a: a small start has nearly the least nuclear norm", "a", "over_minimum", 1.005, 1.4, 1.4
        ),
        contrast("M2b: also when the truth is only nearly low-rank", "b", "over_minimum", 1.06, 1.4, 1.4),
        contrast("M2c: also when nothing is recovered", "c", "over_minimum", 1.15, 2, 1.3),
        Verdict("M4: the start matters, not the width", any_width),
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(
        "A small start keeps the nuclear norm near its minimum at any width", 3, 2, sharey="row"
    )
    labels = {"error": "relative error", "nuclear_norm": "nuclear norm"}
    for row, (column, label) in zip(axes.reshape(2, 3), labels.items(), strict=True):
        for ax, (case, fits) in zip(row, table.groupby("case"), strict=True):
            methods = fits.groupby("method")
            for method, color in COLORS.items():
                median_curve(
                    ax, methods.get_group(method), "width", column, color=color, label=method, marker="."
                )
            for method in (SMALL, LARGE):
                searched = methods.get_group(f"{method}, line search").groupby("width")[column].median()
                ax.plot(searched, "x", color=COLORS[method], markersize=8, label=f"{method}, line search")
            level(ax, methods[column].median()[PROJECTED], PROJECTED, color=GREY, style=":")
            level(ax, methods[column].median()[CONVEX], CONVEX)
            log_ticks(ax, fits.width)
            ax.set(title=CASES[case] if column == "error" else "", xlabel="width d of U", ylabel=label)
            ax.label_outer()
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="factorization",
    aliases=("M1", "M1a", "M1b", "M1c", "M2", "M2a", "M2b", "M2c", "M4"),
    settings=f"{WORKING_SETTINGS} Step 0.25, or line search capped at 1 for 2,500 iterations; U starts with "
    "norm 1e-4 (small) or 1 (large); 3 draws. Claims M1 and M2 are judged at the full width, 50.",
    trials=trials,
    judge=judge,
    draw=draw,
    needs_cvxpy=True,
)
