from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def write_bed(tmp_path):
    """Writes calls, in which NaN is missing, and returns the .bed's path."""
    bed_reader = pytest.importorskip("bed_reader")

    def write(calls, name="study", **properties):
        bed_reader.to_bed(tmp_path / f"{name}.bed", np.ascontiguousarray(calls, float), properties)
        return tmp_path / f"{name}.bed"

    return write


@pytest.fixture
def study(write_bed):
    """203 samples at 150 variants, of which rs3 and rs40 raise `y` by 2 and lower it by 1.5."""
    random = np.random.default_rng(0)
    calls = random.binomial(2, random.uniform(0.1, 0.5, 150), (203, 150)).astype(float)
    calls[random.random(calls.shape) < 0.03] = np.nan
    calls[:, 7], calls[:, 8] = np.nan, 2
    filled = np.where(np.isnan(calls), np.nansum(calls, 0) / np.maximum((calls >= 0).sum(0), 1), calls)
    samples = {"iid": np.array([f"p{row}" for row in range(203)])}
    variants = {
        "sid": np.array([f"rs{column}" for column in range(150)]),
        "chromosome": np.repeat(["1", "2", "X"], 50),
        "bp_position": 1000 + 10 * np.arange(150),
        "allele_1": np.full(150, "A"),
        "allele_2": np.full(150, "G"),
    }
    y = 2 * filled[:, 3] - 1.5 * filled[:, 40] + 0.3 * random.normal(size=203)
    path = write_bed(calls, **samples, **variants)
    return SimpleNamespace(path=path, calls=calls, filled=filled, y=y, samples=samples, variants=variants)
