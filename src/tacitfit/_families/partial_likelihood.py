"""Cox's partial likelihood as sums over risk sets, each of which takes one pass over the rows."""

import math

import numpy as np

from tacitfit._compiling import compiler
from tacitfit._families.loss import Derivatives, LossData
from tacitfit._families.risk_sets import EVENT, RiskSets

_SUM, _ROUNDING, _TOP, _WEIGHT, _LOG_RATIO, _HAZARD, _BEND = range(7)
_COUNT, _TIED, _SPARED, _CROSS_BEND, _TIED_BEND = range(7, 12)
"""The rows of the table of slots, as `_weigh_slots` describes them. The last five are for Efron's method."""
COUPLING_ROWS = 1 + 2 * 12 + 1
"""Each row's risk; that table, for which there can be twice as many slots as rows; and scratch."""
_NEARLY_EMPTY = 1e-150
"""A risk set is never quite empty, so that it can be divided by twice."""

# Sums are taken in the order written, or the compiler would cancel the rounding error that `_add` keeps.
_inner = compiler(entry=False, allocates=False, fastmath=False)
_routine = compiler(allocates=False, no_cfunc_wrapper=False, fastmath=False)


def log_hazards(data: LossData, at: Derivatives) -> np.ndarray:
    """Return the log of the cumulative hazard at each slot, for a log risk of 0."""
    sets, _, slots = _unpacked.py_func(data, at.coupling)  # type: ignore[attr-defined]
    strata = np.split(slots[_HAZARD], sets.bounds[1:])[:-1]
    with np.errstate(divide="ignore"):
        return np.concatenate([np.log(np.cumsum(steps)) - slots[_TOP, s] for s, steps in enumerate(strata)])


@_routine
def evaluate(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (sets, risk, slots), (row_loss, residual, curvature, _) = _unpacked(data, out.coupling), out
    share, events, offset, left, top = data.share, data.target[EVENT], data.offset[0], sets.left, slots[_TOP]
    for stratum in range(len(sets.bounds) - 1):
        top[stratum] = -1e300
    for i in range(len(share)):
        log_risk = row_loss[i] = predictor[0, i] + offset[i] if share[i] else -1e300
        if log_risk > top[sets.stratum[i]]:
            top[sets.stratum[i]] = log_risk
    for i in range(len(share)):
        row_loss[i] = top[sets.stratum[i]] - row_loss[i] if share[i] else 0.0
        risk[i] = share[i] * math.exp(-row_loss[i]) if share[i] else 0.0
    _sum_at_risk(sets, risk, slots)
    _sum_of_events(sets, events, share, slots[_WEIGHT])
    if sets.efron:
        for i in range(len(share)):
            residual[0, i] = share[i] > 0
        _sum_of_events(sets, events, residual[0], slots[_COUNT])
        _sum_of_events(sets, events, risk, slots[_TIED])
    _weigh_slots(sets, slots)
    _sum_while_at_risk(sets, slots[_HAZARD], slots, curvature[0])
    value = 0.0
    for i in range(len(share)):
        hazard = curvature[0, i] - events[i] * slots[_SPARED, left[i]] if sets.efron else curvature[0, i]
        curvature[0, i] = risk[i] * max(hazard, 0.0)
        residual[0, i] = share[i] * events[i] - curvature[0, i]
        row_loss[i] = share[i] * events[i] * (row_loss[i] + slots[_LOG_RATIO, left[i]])
        value += row_loss[i]
    return value


@_routine
def hessian(data: LossData, at: Derivatives, vectors: np.ndarray) -> float:
    (sets, risk, slots), vector, events = _unpacked(data, at.coupling), vectors[0], data.target[EVENT]
    pull, tied, scratch = slots[_SUM], slots[_TIED], at.coupling[-1]
    for i in range(len(vector)):
        scratch[i] = risk[i] * vector[i]
    _sum_at_risk(sets, scratch, slots)
    if sets.efron:
        _sum_of_events(sets, events, scratch, tied)
        for slot in range(sets.bounds[-1]):
            whole, cross = pull[slot], slots[_CROSS_BEND, slot]
            pull[slot] = slots[_BEND, slot] * whole - cross * tied[slot]
            tied[slot] = cross * whole - slots[_TIED_BEND, slot] * tied[slot]
    else:
        for slot in range(sets.bounds[-1]):
            pull[slot] *= slots[_BEND, slot]
    _sum_while_at_risk(sets, pull, slots, scratch)
    for i in range(len(vector)):
        shared = scratch[i] - events[i] * tied[sets.left[i]] if sets.efron else scratch[i]
        vector[i] = at.curvature[0, i] * vector[i] - risk[i] * shared
    return 0.0


@_inner
def _weigh_slots(sets: RiskSets, slots: np.ndarray) -> None:
    """From a slot's risk (`_SUM`) and its events' `_WEIGHT`, its part of the loss and of its derivatives.

    The loss of each event is `_LOG_RATIO` less its log risk, which is measured from its stratum's `_TOP`.
    `_HAZARD` and `_BEND` are the sizes of the first and second derivatives in the slot's risk.
    """
    for slot in range(sets.bounds[-1]):
        weight, at_risk = slots[_WEIGHT, slot], max(slots[_SUM, slot], 0.0) + _NEARLY_EMPTY
        slots[_LOG_RATIO, slot] = math.log(at_risk / weight) if weight else 0.0
        slots[_HAZARD, slot] = weight / at_risk
        slots[_BEND, slot] = slots[_HAZARD, slot] / at_risk
        if sets.efron:
            _share_out_ties(slots, slot)


@_inner
def _share_out_ties(slots: np.ndarray, slot: int) -> None:
    """Efron's method: `_COUNT` events happen in turn, and each takes away as much of their `_TIED` risk.

    `_SPARED`, `_CROSS_BEND` and `_TIED_BEND` are the sizes of the derivatives that involve the tied risk.
    """
    count, tied, weight = slots[_COUNT, slot], slots[_TIED, slot], slots[_WEIGHT, slot]
    slots[_SPARED, slot] = slots[_CROSS_BEND, slot] = slots[_TIED_BEND, slot] = 0.0
    if count < 2:
        return
    slots[_LOG_RATIO, slot] = slots[_HAZARD, slot] = slots[_BEND, slot] = 0.0
    for turn in range(int(count)):
        gone = turn / count
        at_risk = max(slots[_SUM, slot], tied) - gone * tied + _NEARLY_EMPTY
        hazard = weight / count / at_risk
        slots[_LOG_RATIO, slot] += math.log(at_risk / (weight * (1 - gone))) / count
        slots[_HAZARD, slot] += hazard
        slots[_SPARED, slot] += hazard * gone
        slots[_BEND, slot] += hazard / at_risk
        slots[_CROSS_BEND, slot] += hazard / at_risk * gone
        slots[_TIED_BEND, slot] += hazard / at_risk * gone * gone


@_inner
def _sum_of_events(sets: RiskSets, events: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for slot in range(sets.bounds[-1]):
        out[slot] = 0.0
    for i in range(len(values)):
        out[sets.left[i]] += events[i] * values[i]


@_inner
def _sum_at_risk(sets: RiskSets, values: np.ndarray, slots: np.ndarray) -> None:
    """Into `_SUM`: for each slot, the sum of the values of its rows."""
    sums, rounding = slots[_SUM], slots[_ROUNDING]
    for slot in range(sets.bounds[-1]):
        sums[slot] = rounding[slot] = 0.0
    for i in range(len(values)):
        left, entered = sets.left[i], sets.entered[i]
        if sets.late:
            sums[left], rounding[left] = _add(sums[left], rounding[left], values[i])
            sums[entered], rounding[entered] = _add(sums[entered], rounding[entered], -values[i])
        else:
            sums[left] += values[i]
    for stratum in range(len(sets.bounds) - 1):
        total, lost = 0.0, 0.0
        for slot in range(sets.bounds[stratum + 1] - 1, sets.bounds[stratum], -1):
            total, lost = (
                _add(total, lost + rounding[slot], sums[slot]) if sets.late else (total + sums[slot], 0.0)
            )
            sums[slot] = total + lost


@_inner
def _sum_while_at_risk(sets: RiskSets, values: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """For each row, the sum of the values of its slots. `values` may be `_SUM`, which is overwritten."""
    sums, rounding = slots[_SUM], slots[_ROUNDING]
    for stratum in range(len(sets.bounds) - 1):
        total, lost = 0.0, 0.0
        for slot in range(sets.bounds[stratum], sets.bounds[stratum + 1]):
            total, lost = _add(total, lost, values[slot]) if sets.late else (total + values[slot], 0.0)
            sums[slot], rounding[slot] = total, lost
    for i in range(len(out)):
        left, entered = sets.left[i], sets.entered[i]
        out[i] = (
            (sums[left] - sums[entered]) + (rounding[left] - rounding[entered]) if sets.late else sums[left]
        )


@_inner
def _add(total: float, lost: float, value: float) -> tuple[float, float]:
    """Knuth's two-sum. Late entry subtracts, and a large risk that goes must not take small ones with it."""
    new = total + value
    taken = new - total
    return new, lost + ((total - (new - taken)) + (value - taken))


@_inner
def _unpacked(data: LossData, coupling: np.ndarray) -> tuple[RiskSets, np.ndarray, np.ndarray]:
    """The risk sets, each row's risk and the table of slots."""
    flags, rest, n = data.order[:2], data.order[2:], len(data.share)
    sets = RiskSets(flags[0], flags[1], rest[:n], rest[n : 2 * n], rest[2 * n : 3 * n], rest[3 * n :])
    return sets, coupling[0], coupling[1:-1].reshape(-1, 2 * n)
