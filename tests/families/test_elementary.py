import numpy as np
import pytest
from numpy.testing import assert_allclose

from tacitfit import SparseClassifier
from tacitfit._families import family_named


def test_the_vectorized_exp_and_log_give_the_losses_of_numpy():
    logits = np.concatenate([np.linspace(-290, 290, 1001), np.random.default_rng(0).normal(size=999)])
    at = family_named("binomial").response(np.arange(2000) % 2, np.ones(2000)).loss().at(logits)
    margins = np.where(np.arange(2000) % 2, logits, -logits)
    assert_allclose(2000 * at.row_loss, np.logaddexp(0, -margins), rtol=1e-14, atol=3e-16)
    assert_allclose(2000 * at.curvature[0], 1 / (2 + 2 * np.cosh(logits)), rtol=1e-13)


def test_the_loss_of_equal_chances_is_the_log_of_their_number():
    for count in (3, 7, 100):
        at = (
            family_named("multinomial")
            .response(np.arange(3 * count) % count, np.ones(3 * count))
            .loss()
            .at(0.0)
        )
        assert at.row_loss.sum() == pytest.approx(np.log(count), rel=1e-14)


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match=r"101 classes, and at most 100 .* regression"):
        SparseClassifier().fit(np.arange(505.0)[:, None], np.arange(505) % 101)
