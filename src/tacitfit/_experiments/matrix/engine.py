"""The fast matrix engine, laid over the plain descent that it stands in for."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import add_legend, first_draw, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.matrix.cases import CASES, SIZE, STEP, TOL, make_case
from tacitfit._experiments.overlays import ENGINE, PLAIN, draw_overlay, fewer_passes, passes_taken
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit._lowrank.flow.stepping import FactorFlow, Start
from tacitfit._lowrank.sensing.instrument import Instrument
from tacitfit._lowrank.sensing.problem import SensingData
from tacitfit._operators.measurements import as_measurements
from tacitfit.descent import matrix_descent

ALPHA = 1e-4
CURVES = {f"eigenvalue_{number}": f"eigenvalue {number}" for number in (1, 2, 3, 4)}


def run(n_iter: int, case: str, seed: int) -> pd.DataFrame:
    A, y, _ = make_case(case, np.random.default_rng(seed))
    instrument = Instrument(as_measurements(A), psd=True)
    problem = SensingData(instrument, y).whole()
    flow = FactorFlow(problem, Start(ALPHA**2 / (SIZE * problem.size), SIZE, SIZE, seed))
    start = flow.model.factors[:1]
    plain = matrix_descent(
        A, y, psd=True, start=start, step=STEP, tol=TOL, n_iter=n_iter, record=n_iter // 2 + 1
    )
    times, points = zip(
        *((flow.time, flow.model.product()) for _ in flow.explore(plain.times[-1])), strict=True
    )
    runs = {
        PLAIN: (plain.times, plain.coefs, plain._passes),
        ENGINE: (np.array(times), np.array(points), math.ceil(instrument.products / 2)),
    }
    tables = []
    for method, (clock, matrices, passes) in runs.items():
        residuals = np.linalg.norm(np.tensordot(matrices, A, ((1, 2), (1, 2))) - y, axis=1)
        largest = np.linalg.eigvalsh(matrices)[:, ::-1][:, : len(CURVES)]
        tables.append(
            pd.DataFrame(largest, columns=list(CURVES)).assign(
                method=method, time=clock, residual=residuals / np.linalg.norm(y), passes=passes
            )
        )
    return pd.concat(tables)


def trials(options: Options) -> list[Trial]:
    return grid(run, n_iter=[1000 if options.quick else 4000], case="ab", seed=options.seeds(3))


def _differences(runs: pd.DataFrame) -> pd.Series:
    # Interpolation needs the residual to rise, so go back in time.
    plain, fast = (runs[runs.method == method][::-1] for method in (PLAIN, ENGINE))
    gaps = [fast[curve] - np.interp(fast.residual, plain.residual, plain[curve]) for curve in CURVES]
    halved = [np.interp(0.5, run.residual, run.time) for run in (plain, fast)]
    return pd.Series({"gap": np.abs(gaps).max(), "lag": halved[1] / halved[0]})


def judge(table: pd.DataFrame) -> list[Verdict]:
    differences = table.groupby(["case", "seed"]).apply(_differences)
    last = table.groupby(["method", "case", "seed"])[list(CURVES)].last()
    end = check("difference in the last eigenvalues", abs(last.loc[ENGINE] - last.loc[PLAIN]), below=0.01)
    route = check("largest gap in an eigenvalue at equal residual", differences.gap, below=0.1)
    clock = check("time to halve the residual, over plain descent's", differences.lag, above=0.85, below=1.15)
    return [
        Verdict(
            "The engine ends where plain descent does, in fewer passes", [end, fewer_passes(table, "case", 1)]
        ),
        Verdict("The engine stays on plain descent's route in every draw", [route]),
        Verdict("The engine keeps plain descent's clock", [clock]),
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(
        "The fast engine reaches plain descent's answer in fewer passes over A", 2, 2, sharey=True
    )
    runs = first_draw(table[table.time >= 2]).groupby("case")
    for (by_time, by_residual), (case, run) in zip(axes.reshape(2, 2).T, runs, strict=True):
        draw_overlay(by_time, run, "time", CURVES)
        by_time.set(
            title=f"{CASES[case]}\n{passes_taken(run)}", xlabel="time (step x iterations)", xscale="log"
        )
        draw_overlay(by_residual, run, "residual", CURVES)
        by_residual.set(xlabel="relative residual (falling to the right)", xscale="log")
        by_residual.invert_xaxis()
    for ax in axes[::2]:
        ax.set_ylabel("eigenvalue of the fit")
    return add_legend(figure, 3)


EXPERIMENT = Experiment(
    name="matrix-engine",
    settings="Cases (a) and (b) of `factorization` from its small start, to a relative residual of 1e-4 or "
    "4,000 iterations; 3 draws. `MatrixSensor`'s engine runs to the same time from the same factors. "
    "A pass is one product with A and one with its adjoint.",
    trials=trials,
    judge=judge,
    draw=draw,
)
