"""--score-file, against plink2 itself."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tacitfit import SparseRegressor, read_plink
from tacitfit._cli.genotypes import write_score_file
from tacitfit._features.variants import PLACE_IDS


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
@pytest.mark.filterwarnings("ignore:Some variants have no id")
@pytest.mark.parametrize("has_ids", [True, False])
def test_plink2_reproduces_the_predictions(study, write_bed, tmp_path, has_ids):
    variants = study.variants | ({} if has_ids else {"sid": np.full(150, ".")})
    variants["chromosome"] = np.repeat(["chr1", "2", "23"], 50)
    calls, sex = study.calls.astype(float), np.arange(203) % 2 + 1
    calls[sex == 1, 100:] = 2 * (calls[sex == 1, 100:] > 0)  # a man has one X
    calls[:4, 120] = np.nan
    X = read_plink(write_bed(calls, "new", sex=sex, **study.samples, **variants))
    fam = pd.read_csv(tmp_path / "new.fam", sep=r"\s+", header=None, dtype=str)
    fam.assign(sex="0")[[0, 1, 2, 3, "sex", 5]].to_csv(
        tmp_path / "unsexed.fam", sep=" ", header=False, index=False
    )
    model = SparseRegressor(keep=[120]).fit(X, study.y)
    write_score_file(model, tmp_path / "weights.csv")
    plink = "plink2 --threads 1 --memory 700 --bfile new" + (
        "" if has_ids else f" --set-all-var-ids {PLACE_IDS}"
    )
    score = "--read-freq plink2.afreq --score weights.csv 1 2 3 header cols=+scoresums"
    for step in ("--fam unsexed.fam --freq --nonfounders", score):
        subprocess.run(f"{plink} {step}".split(), cwd=tmp_path, check=True, capture_output=True)
    scores = pd.read_csv(tmp_path / "plink2.sscore", sep="\t")["SCORE1_SUM"]
    assert_allclose(scores + model.intercept_, model.predict(X), atol=1e-4)


def test_a_score_file_is_text(tmp_path):
    with pytest.raises(ValueError, match="split by tabs"):
        write_score_file(None, tmp_path / "weights.xlsx")
