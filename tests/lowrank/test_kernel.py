import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacitfit._lowrank.completion import dense_kernel
from tacitfit._lowrank.completion.kernel import Partners, step_block
from tacitfit._lowrank.completion.padding import padded
from tacitfit._lowrank.completion.tally import Tally
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.tuning.averaging import averaged, iterate_weights
from tacitfit._operators.entries import Block, Cells, HashedHoldout


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("width", [0, 5, 16, 40])
def test_repeated_steps_on_fixed_partners_reach_weighted_least_squares(width, is_dense):
    random = np.random.default_rng(0)
    counts = [0, 131, 200, 257]
    rows, columns = np.repeat(range(4), counts), np.concatenate([random.permutation(300)[:n] for n in counts])
    values, weights = random.normal(size=len(rows)), random.uniform(0.5, 2, len(rows))
    other, other_offsets = random.normal(size=(300, width)), random.normal(size=300).astype(np.float32)
    block = Block.from_cells([Cells(rows, columns, values, weights)], range(4))
    step, block = (
        (dense_kernel.step_block, dense_kernel.DenseBlock.of(block, 300)) if is_dense else (step_block, block)
    )
    partners = Partners(padded(other), other_offsets, shrinkage=1e-6, centre=0)
    factors, offsets = np.zeros((4, width), np.float32), np.zeros(4, np.float32)
    for _ in range(150):
        factors, offsets, error = step(block, factors, offsets, np.ones(4, np.float32), partners)

    expected_error = 0
    for row in (1, 2, 3):
        seen, roots = columns[rows == row], np.sqrt(weights[rows == row])
        design = np.column_stack([other[seen], np.ones(len(seen))]) * roots[:, None]
        solution, (squares,), *_ = np.linalg.lstsq(
            design, (values[rows == row] - other_offsets[seen]) * roots
        )
        np.testing.assert_allclose([*factors[row], offsets[row]], solution, atol=1e-4)
        expected_error += squares
    assert error == pytest.approx(expected_error, rel=1e-4)
    assert not factors[0].any()


def test_iterate_weights_minimize_the_error_over_the_simplex():
    errors = np.random.default_rng(0).normal(size=(3, 50)) + 1
    steps = np.linspace(0, 1, 101)
    grid = np.array([(a, b, 1 - a - b) for a in steps for b in steps if a + b <= 1])
    np.testing.assert_allclose(
        iterate_weights(list(errors), np.sum(errors**2, axis=1)),
        grid[np.argmin(np.sum((grid @ errors) ** 2, 1))],
        atol=0.01,
    )


def test_an_average_of_runs_is_their_weighted_sum():
    random = np.random.default_rng(0)
    first, second = (
        Model(*(tuple(random.normal(size=(n, *width)) for n in (30, 20)) for width in ((4,), ())))
        for _ in range(2)
    )
    model, values = averaged([[(0.3, first)], [(0.7, second)]], psd=False, max_rank=99)
    expected = 0.3 * first.product() + 0.7 * second.product()
    np.testing.assert_allclose(model.product(), expected, atol=1e-10)
    np.testing.assert_allclose(values, np.linalg.svdvals(expected)[:8])


def test_the_holdout_takes_its_share_of_every_row_and_treats_mirror_images_alike():
    picks = HashedHoldout(0.1, seed=3).picks(*np.indices((400, 400)))
    assert picks.mean() == pytest.approx(0.1, abs=0.003)
    assert 0.04 < picks.mean(axis=1).min() < picks.mean(axis=1).max() < 0.17
    np.testing.assert_array_equal(picks, picks.T)


@given(st.integers(0, 40))
def test_tallies_of_parts_merge_into_that_of_the_whole(cut):
    random = np.random.default_rng(0)
    cells = Cells(*random.integers(4, size=(2, 40)), 1e9 + random.integers(3, size=40), np.ones(40))
    merged = Tally.of(cells.select(slice(cut)), (4, 5)) + Tally.of(cells.select(slice(cut, 40)), (4, 5))
    for column in range(4):
        values = cells.values[cells.columns == column]
        assert merged.squares[column] == pytest.approx(len(values) * values.var(), rel=1e-5)
        assert merged.top.ties[column] == np.sum(values == values.max())
    assert merged.mean == pytest.approx(cells.values.mean(), abs=1e-5)
