"""Which columns are real: findings, with the share of false ones controlled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._checks import check_share
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.joined import with_places
from tacitfit._inference.arguments import own_copy
from tacitfit._inference.sets import Finding, find_sets


def discover(
    estimator: Any, X: Any, y: Any, fdr: float = 0.1, coverage: float = 0.95, **fit_params: Any
) -> pd.DataFrame:
    """Small sets of interchangeable columns that each very likely hold one real effect, strongest first.

    The control of false sets is shown by simulation, not proved. The manual says what it assumes.

    Parameters
    ----------
    estimator : a `SparseRegressor`, `SparseClassifier` or `SparseCox`. It is copied, and left as it is.
        Its kept columns are adjusted for, and each of its feature groups is found as a whole.
    fdr : the share of the sets that may hold no real column, on average.
    coverage : the chance that a set holds the real column, if its effect is real.
    fit_params : as for `fit`. Rows with one label in `groups` count as one observation.

    Returns
    -------
    A DataFrame with a row for each finding:

    lead, columns : the likeliest column, and the whole set, by name or for an array by index.
    effect : the lead's weight given the other leads, with no shrinkage. Selection inflates it.
        It is a list where there are several classes or targets.
    fdr : the least `fdr` at which this is found.
    term : the level that `effect` is for, if some lead is a category.
    chromosome, position, allele : the lead's, for genotypes.
    """
    check_share(fdr=fdr, coverage=coverage)
    model = own_copy(estimator, "discover")
    with model._prepared(X, y, **fit_params) as prepared:
        findings = find(model, prepared, fdr, coverage)
    terms = range(prepared.design.shape[1]) if prepared.names is None else prepared.names
    return findings_table(findings, X, terms, terms if prepared.owners is None else prepared.owners)


def find(model: Any, prepared: Prepared, fdr: float, coverage: float = 0.95) -> list[Finding]:
    pilot, awake = prepared.pilot(), np.zeros(prepared.design.shape[1])
    awake[pilot.coef.any(axis=0)] = pilot.effects
    findings = find_sets(
        prepared.design,
        prepared.response,
        prepared.layout,
        awake=awake,
        is_excluded=np.zeros(len(awake), bool) if prepared.priority is None else prepared.priority == 0,
        groups=prepared.sampling.groups,
        coverage=coverage,
    )
    return [each for each in findings if each.fdr <= fdr and not (model.positive and each.effect[0] < 0)]


def findings_table(
    findings: list[Finding], X: Any, terms: Sequence[Any], owners: Sequence[Any]
) -> pd.DataFrame:
    """`terms` names each encoded column, and `owners` the column of the user's that it came from."""
    leads = np.array([each.lead for each in findings], int)
    sets = [dict.fromkeys(owners[column] for column in (each.lead, *each.columns)) for each in findings]
    table = pd.DataFrame(
        {
            "lead": [owners[lead] for lead in leads],
            "columns": pd.Series(map(list, sets), dtype=object),
            "effect": [each.effect.squeeze().tolist() for each in findings],
            "fdr": [each.fdr for each in findings],
        }
    )
    if any(terms[lead] != owners[lead] for lead in leads):
        table["term"] = [terms[lead] for lead in leads]
    return with_places(table, X, leads)
