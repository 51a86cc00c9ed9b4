"""Tables whose cells are missing or whose rows are dependent, each with its true columns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.findings_problems import RESPONSES, estimator
from tacitfit import discover


@dataclass
class Case:
    X: object
    y: np.ndarray
    true: list
    family: str = "gaussian"
    arguments: dict = field(default_factory=dict)
    fit_params: dict = field(default_factory=dict)

    def findings(self):
        model = estimator(self.family, missing="fill", **self.arguments)
        return discover(model, self.X, self.y, **self.fit_params)


def autoregressive(rng, shape, memory):
    return lfilter([1], [1, -memory], rng.standard_normal(shape), axis=0)


def table(X, **more):
    return pd.DataFrame(X).add_prefix("x").assign(**more)


def days(count):
    return pd.date_range("2020-01-01", periods=count)


def holes(rng, share=0.15, effects=8, response="normal", highest=False, **arguments):
    """600 rows of 50 columns, whose neighbours correlate at 0.7."""
    X, true = autoregressive(rng, (50, 600), 0.7).T * 0.7, np.arange(effects) * 6 + 2
    signal = X[:, true] @ rng.uniform(0.5, 1.5, effects) * 2 / np.sqrt(effects)
    family, draw = RESPONSES[response]
    y, keys = draw(X, signal, rng), rng.standard_normal(X.shape) + 2 * highest * X
    X = np.where(keys > np.quantile(keys, 1 - share), np.nan, X) if share else X
    return Case(X, y, [each for each in true if each not in arguments.get("keep", ())], family, arguments)


def holes_in_a_category(rng):
    level = rng.integers(4, size=1000)
    X = rng.standard_normal((1000, 10)) + np.outer(level, np.arange(10) < 3)
    kind = np.where(rng.random(1000) < 0.15, None, np.array([*"abcd"])[level])
    return Case(table(X, kind=kind), 2 * level + rng.standard_normal(1000), ["kind"])


def series(rng, memory=1.0, effect=0.0, columns=30, noise=0.0, shared=0.0, response=None, dates="column"):
    """300 days of random walks, the first also a day late. `memory` is that of y's errors."""
    X = autoregressive(rng, (301, columns), 1) + np.outer(
        np.append(0, shared + np.zeros(300)), rng.normal(1, 0.5, columns)
    )
    y = effect * X[:-1, 0] + autoregressive(rng, 300, memory) + noise * rng.standard_normal(300) + shared
    X, family = table(X[1:], late=X[:-1, 0]), "gaussian"
    if response:
        family, draw = RESPONSES[response]
        y = draw(X, (y - y.mean()) / y.std(), rng)
    fit_params = {"times": days(300)} if dates == "given" else {}
    X = X.assign(day=days(300)) if dates == "column" else X
    return Case(X, y, ["late"] if effect else [], family, fit_params=fit_params)


def unlisted_lag(rng, lag=1, memory=1.0, errors=0.0, effect=0.8, missing=0.0, response=None):
    """240 days of 20 series. x3 acts `lag` days later, and no column holds its past."""
    X = autoregressive(rng, (240 + lag, 20), memory)
    y, family = effect * X[:-lag, 3] + autoregressive(rng, 240, errors), "gaussian"
    if response:
        family, draw = RESPONSES[response]
        y = draw(X[lag:], (y - y.mean()) / y.std(), rng)
    X[rng.random(X.shape) < missing] = np.nan
    return Case(table(X[lag:], day=days(240)), y, ["x3"], family)


def common_course(rng, course, effect=0.0, share=1.0, kept=1.0, dates="column", response=None):
    """20 columns, and y by a `share`, follow one course in time. Only some days are `kept`."""
    rows = np.flatnonzero(rng.random(len(course)) < kept)
    X = np.outer(course[rows], rng.normal(1, 0.3, 20)) + rng.standard_normal((len(rows), 20))
    y, family = share * course[rows] + effect * X[:, 0] + rng.standard_normal(len(rows)), "gaussian"
    if response:
        family, draw = RESPONSES[response]
        y = draw(X, (y - y.mean()) / y.std(), rng)
    day = days(len(course))[rows]
    X = table(X, day=day) if dates == "column" else table(X)
    return Case(X, y, ["x0"] if effect else [], family, fit_params={"times": day} if dates == "given" else {})


def intervention(rng):
    """A step at mid-year, which no smooth trend should absorb."""
    X = table(autoregressive(rng, (365, 20), 0.5), policy=np.arange(365) > 180, day=days(365))
    return Case(X, X["policy"] + rng.standard_normal(365), ["policy"])


def drifting(rng, response):
    """A white column acts, beside ten unrelated walks and a drift that no column holds."""
    X, drift = np.c_[rng.standard_normal(300), autoregressive(rng, (300, 10), 1)], autoregressive(rng, 300, 1)
    family, draw = RESPONSES.get(
        response, ("poisson", lambda X, signal, rng: rng.poisson(np.exp(2 + signal / 2)))
    )
    return Case(X, draw(X, X[:, 0] + drift / drift.std(), rng), [0], family, fit_params={"times": days(300)})


def cycle(period, length=365):
    return 2 * np.sin(2 * np.pi * np.arange(length) / period)


def short_memory(rng):
    X = autoregressive(rng, (300, 30), 0.8)
    return Case(X, 0.5 * X[:, 0] + autoregressive(rng, 300, 0.8), [0])


def own_lag(rng):
    y = autoregressive(rng, 301, 0.9)
    X = table(autoregressive(rng, (300, 30), 0.95), before=y[:-1])
    return Case(X, y[1:], ["before"], fit_params={"times": days(300)})


def series_with_holes(rng):
    X = autoregressive(rng, (400, 10), 0.95)
    X[:, 1:4] = 0.7 * (X[:, 1:4] + X[:, :1])
    y = 2 * X[:, 0] + autoregressive(rng, 400, 0.95)
    return Case(table(np.where(rng.random(X.shape) < 0.15, np.nan, X), day=days(400)), y, ["x0"])


def rows_of_a_day(rng):
    """Five rows share each day's walks, and x20 acts on single rows."""
    day = np.arange(750) // 5
    X = np.c_[autoregressive(rng, (150, 20), 1)[day], rng.standard_normal((750, 5))]
    y = autoregressive(rng, 150, 1)[day] + 0.6 * X[:, 20] + rng.standard_normal(750)
    return Case(table(X, day=days(150)[day]), y, ["x20"])


def panel(rng, stores, length, name="store_id"):
    """Each store's own walks, beside walks that all stores share. y has one of each, and x0's effect."""
    store, day = np.divmod(np.arange(stores * length), length)
    own, shared = (
        autoregressive(rng, (length, stores, 11), 1)[day, store],
        autoregressive(rng, (length, 11), 1)[day],
    )
    y = 0.5 * own[:, 0] + own[:, 10] + shared[:, 10] + 3 * rng.standard_normal(stores)[store]
    X = table(
        np.c_[own[:, :10], shared[:, :10]], day=days(length)[day], **{name: [f"s{each}" for each in store]}
    )
    return Case(X, y, ["x0"])


def visits(rng):
    patient = np.arange(400) // 5
    X = rng.standard_normal((80, 60))[patient] + 0.3 * rng.standard_normal((400, 60))
    y = X[:, 0] + rng.standard_normal(80)[patient] + 0.3 * rng.standard_normal(400)
    return Case(table(X, patient=patient), y, ["x0"])


def copies(rng):
    X, row = rng.standard_normal((150, 150)), rng.integers(150, size=300)
    return Case(X[row], (X[:, 0] + rng.standard_normal(150))[row], [0])


def mostly_negative(rng):
    X = rng.standard_normal((500, 300))
    y = 0.3 * X[:, 0] - X[:, 1:42].sum(axis=1) + rng.standard_normal(500)
    return Case(X, y, [0], arguments={"positive": True})


def many_effects(rng, rows=500):
    X = rng.standard_normal((rows, 300))
    return Case(X, X[:, :40].sum(axis=1) + rng.standard_normal(rows), list(range(40)))


def tall_factor(rng):
    """Half of the columns have an effect, and all but one are too weak to find alone."""
    X = rng.standard_normal((1000, 1)) + rng.standard_normal((1000, 80))
    return Case(X, 0.4 * X[:, 0] + 0.04 * X[:, :40].sum(axis=1) + rng.standard_normal(1000), list(range(40)))


_WEEKENDS = 3.0 * (np.arange(365) % 7 >= 5)
_GROWTH = 3 * np.tanh(np.linspace(-3, 3, 365))

CASES = {
    "no cell missing": lambda rng: holes(rng, 0),
    "15% missing": holes,
    "15% missing, one effect": lambda rng: holes(rng, effects=1),
    "40% missing": lambda rng: holes(rng, 0.4, 3),
    "the highest 15% missing": lambda rng: holes(rng, effects=3, highest=True),
    "15% missing, two classes": lambda rng: holes(rng, effects=3, response="two classes"),
    "15% missing, survival": lambda rng: holes(rng, effects=3, response="survival"),
    "15% missing, a kept column": lambda rng: holes(rng, effects=2, keep=[2]),
    "15% of a category missing": holes_in_a_category,
    "unrelated walks": series,
    "unrelated walks, undated": lambda rng: series(rng, dates=None),
    "unrelated walks, times given": lambda rng: series(rng, dates="given"),
    "500 unrelated walks": lambda rng: series(rng, columns=500),
    "a walk under noise": lambda rng: series(rng, noise=6),
    "a walk under noise, undated": lambda rng: series(rng, noise=6, dates=None),
    "walks with drift": lambda rng: series(rng, shared=np.arange(300) / 2),
    "walks with a weekly cycle": lambda rng: series(rng, shared=cycle(7, 300)),
    "walks, two classes": lambda rng: series(rng, response="two classes"),
    "walks, counts": lambda rng: series(rng, response="counts"),
    "a lagged effect, errors a walk": lambda rng: series(rng, effect=0.5),
    "a lagged effect, errors at 0.7": lambda rng: series(rng, 0.7, 0.5),
    "a lagged effect, white errors": lambda rng: series(rng, 0, 0.2, dates="given"),
    "a lagged effect, counts": lambda rng: series(rng, 0.8, 2, response="counts"),
    "an unlisted lag, among walks": unlisted_lag,
    "an unlisted lag of 7": lambda rng: unlisted_lag(rng, 7),
    "an unlisted lag, errors a walk": lambda rng: unlisted_lag(rng, 2, errors=1),
    "an unlisted lag, all at 0.7": lambda rng: unlisted_lag(rng, 1, 0.7, 0.7),
    "an unlisted lag, white columns": lambda rng: unlisted_lag(rng, 3, 0),
    "an unlisted lag, 5% missing": lambda rng: unlisted_lag(rng, 7, missing=0.05),
    "an unlisted lag, counts": lambda rng: unlisted_lag(rng, response="counts"),
    "a common weekly cycle": lambda rng: common_course(rng, cycle(7)),
    "a common weekly cycle, an effect": lambda rng: common_course(rng, cycle(7), 0.4),
    "a common weekly cycle, times given": lambda rng: common_course(rng, cycle(7), dates="given"),
    "a common weekly cycle, undated": lambda rng: common_course(rng, cycle(7), dates=None),
    "a common weekly cycle, two classes": lambda rng: common_course(rng, cycle(7), response="two classes"),
    "a common weekly cycle, days absent": lambda rng: common_course(rng, cycle(7), kept=0.6),
    "common weekends": lambda rng: common_course(rng, _WEEKENDS),
    "a common cycle of 29.5 days": lambda rng: common_course(rng, cycle(29.5)),
    "common weeks and years": lambda rng: common_course(rng, cycle(7, 1000) + cycle(365.25, 1000)),
    "a faint common cycle": lambda rng: common_course(rng, cycle(7), share=0.15),
    "a faint common drift": lambda rng: common_course(rng, np.linspace(-3, 3, 365), share=0.1),
    "six common years": lambda rng: common_course(rng, cycle(365.25, 2200)),
    "a hidden drift": lambda rng: drifting(rng, "normal"),
    "a hidden drift, counts": lambda rng: drifting(rng, "counts"),
    "a hidden drift, large counts": lambda rng: drifting(rng, "large counts"),
    "a hidden drift, two classes": lambda rng: drifting(rng, "two classes"),
    "a hidden drift, survival": lambda rng: drifting(rng, "survival"),
    "an intervention": intervention,
    "common growth": lambda rng: common_course(rng, _GROWTH),
    "common growth, undated": lambda rng: common_course(rng, _GROWTH, dates=None),
    "a common walk": lambda rng: common_course(rng, autoregressive(rng, 365, 1) / 3),
    "all at 0.8, undated": short_memory,
    "y's own lag": own_lag,
    "a series with 15% missing": series_with_holes,
    "five rows a day": rows_of_a_day,
    "5 stores, 150 days": lambda rng: panel(rng, 5, 150, "town"),
    "20 stores, 60 days": lambda rng: panel(rng, 20, 60),
    "100 stores, 15 days": lambda rng: panel(rng, 100, 15),
    "patients' visits": visits,
    "duplicated rows": copies,
    "positive=True": mostly_negative,
    "40 effects, 500 rows": many_effects,
    "40 effects, 250 rows": lambda rng: many_effects(rng, 250),
    "a factor in a tall table": tall_factor,
}
