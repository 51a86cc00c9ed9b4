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
    X = read_plink(write_bed(study.calls, "new", sex=np.full(203, 2), **study.samples, **variants))
    model = SparseRegressor(keep=[120]).fit(X, study.y)
    write_score_file(model, tmp_path / "weights.csv")
    plink = "plink2 --threads 1 --memory 700 --bfile new" + (
        "" if has_ids else f" --set-all-var-ids {PLACE_IDS}"
    )
    score = "--read-freq plink2.afreq --score weights.csv 1 2 3 header cols=+scoresums"
    for step in ("--freq --nonfounders", score):
        subprocess.run(f"{plink} {step}".split(), cwd=tmp_path, check=True, capture_output=True)
    scores = pd.read_csv(tmp_path / "plink2.sscore", sep="\t")["SCORE1_SUM"]
    assert_allclose(scores + model.intercept_, model.predict(X), atol=1e-4)


def test_a_score_file_is_text(tmp_path):
    with pytest.raises(ValueError, match="split by tabs"):
        write_score_file(None, tmp_path / "weights.xlsx")
