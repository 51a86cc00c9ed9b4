"""The one-standard-error rule and stacking, on losses whose answers are known."""

import numpy as np
import pytest
from scipy.stats import sem

from tacitfit._selection.one_standard_error import choose_simplest, standard_error


@pytest.mark.parametrize(("errors_worse", "chosen"), [(-1, 0), (0.95, 0), (1.05, 1)])
def test_the_simpler_candidate_may_be_one_paired_standard_error_worse(errors_worse, chosen):
    rng = np.random.default_rng(0)
    richer, noise = 100 * rng.exponential(size=400), rng.normal(size=400)  # unpaired, all would tie
    simpler = richer + noise - noise.mean() + errors_worse * sem(noise)
    assert choose_simplest([simpler, richer]) == chosen


def test_each_candidate_is_compared_with_the_best():
    noise = np.random.default_rng(0).normal(size=400)
    step = noise - noise.mean() + 0.7 * sem(noise)
    assert choose_simplest([9 + step + 0.7 * sem(noise), 9 + step, np.full(400, 9.0)]) == 1


def test_ties_go_to_the_simplest_and_a_failed_candidate_loses():
    ones = np.ones(5)
    assert choose_simplest([ones, ones]) == 0
    assert choose_simplest([ones * np.nan, ones, ones * np.inf, ones]) == 1
    assert choose_simplest([ones * np.inf, ones * np.nan]) == 0


def test_a_repeated_row_counts_as_its_copies():
    terms, repeats = np.array([1.0, -2.0, 4.0]), np.array([3, 1, 2])
    copies = np.repeat(terms, repeats)
    assert standard_error(terms * repeats, repeats) == pytest.approx(len(copies) * sem(copies, ddof=0))
