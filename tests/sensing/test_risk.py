"""The stop, on made-up runs."""

import pytest

from tacitfit._flow.reasons import StopReason
from tacitfit._sparse.matrix_free.risk import Estimate, Risk


def point(risk, freedom_used):
    return Estimate(1.0, None, risk * (1 - freedom_used) ** 2, freedom_used)


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        (point(1.2, 0.11), None),
        (point(1.01, 0.5), None),
        (point(1.2, 0.2), StopReason.RISK_PASSED_ITS_MINIMUM),
        (point(0.5, 0.95), StopReason.MEASUREMENTS_FITTED),
    ],
)
def test_a_run_ends_when_it_has_grown_and_is_clearly_worse_or_has_no_freedom_left(last, reason):
    assert Risk(1000, None).stop_reason([point(9.0, 0.0), point(1.0, 0.1), last]) == reason


def test_a_small_gain_counts_only_far_from_interpolation_and_with_no_margin():
    simpler = point(1.0, 0.1)
    assert Risk(100, None).better(simpler, point(0.9, 0.2)) is not simpler
    assert Risk(100, None).better(simpler, point(0.9, 0.85)) is simpler
    assert Risk(100, None, margin=1.0).better(simpler, point(0.9, 0.2)) is simpler
