"""A model's weights by variant, as PLINK takes them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted


def variant_weights(model: Any) -> pd.DataFrame:
    """The variants that a model of genotypes uses, each with its weight for one copy of `allele`.

    The first three columns, id, allele and weight, are what `plink --score` reads. A model of several
    classes or targets has a weight column for each. Covariates and the intercept are left out.
    """
    check_is_fitted(model)
    if not (variants := getattr(getattr(getattr(model, "_encoder", None), "matrix", None), "variants", None)):
        raise ValueError("This model was not fitted on PLINK genotypes, so it has no variants.")
    coef, used = np.atleast_2d(model.coef_), np.flatnonzero(model.support_[: len(variants.id)])
    names = ["weight"] if len(coef) == 1 else [f"weight_{name}" for name in model._output_names()]
    table = variants.frame().iloc[used].assign(**dict(zip(names, coef[:, used], strict=True)))
    return table[["id", "allele", *names, "other_allele", "chromosome", "position"]].reset_index(drop=True)
