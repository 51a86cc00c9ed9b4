"""Which columns are real: findings, with the share of false ones controlled."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tacitfit._checks import check_share
from tacitfit._estimators.sparse.curves.findings import with_bends
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.sampling import follows_time
from tacitfit._features.joined import with_places
from tacitfit._features.sampling import Sampling
from tacitfit._inference.arguments import own_copy
from tacitfit._inference.courses import Clock
from tacitfit._inference.findings.holes import Holes
from tacitfit._inference.findings.search import Place, Problem, Search
from tacitfit._inference.findings.series import Whitening, is_short_panel, search_series
from tacitfit._inference.findings.sets import Finding, findings_of
from tacitfit._inference.findings.timing import with_timing
from tacitfit._inference.refit import proportional_hazards_of
from tacitfit._notes import counted, listing, note, option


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
    fit_params : as for `fit`. A group of rows is one observation, and a time series is prewhitened.

    Returns
    -------
    A DataFrame with a row for each finding:

    lead, columns : the likeliest column, and the whole set, by name or for an array by index.
    effect : the lead's weight given the other leads, with no shrinkage. Selection inflates it.
        It is NaN for a column that may have a curve, which no one weight describes.
        It is a list where there are several classes or targets.
    fdr : the least `fdr` at which this is found.
    lag : by how many rows of its series the lead acts late, if some lead does.
    located : False for a strong effect that over 100 columns explain as well, if there is one.
    term : the level that `effect` is for, if some lead is a category.
    proportional_p : for survival, the p-value of the test that the lead's hazard ratio is constant.
    chromosome, position, allele : the lead's, for genotypes.

    Its `attrs["absorbed"]` lists the columns whose effects a shared factor, a cycle or a trend absorbs.
    """
    check_share(fdr=fdr, coverage=coverage)
    with own_copy(estimator, "discover")._prepared(X, y, **fit_params) as prepared:
        searches = list(_searches(prepared))
        lists = [[each for each in findings_of(*done, coverage) if each.fdr <= fdr] for done in searches]
        search, first, findings = searches[-1][0], lists[0], lists[-1]
        by_factors = search.problem.terms(search.absorbed(fdr))
        table = _table(findings, prepared)
    found = _columns(prepared, (term for each in findings for term in each.terms))
    is_adjusted = len(search.problem.layout.kept) > len(searches[0][0].problem.layout.kept)
    by_factor, by_time = (
        [column for column in _columns(prepared, terms) if column not in found]
        for terms in (by_factors, [each.lead for each in first if is_adjusted])
    )
    _note_limits(search, prepared.sampling.in_time, by_factor, by_time)
    table.attrs["absorbed"] = list(dict.fromkeys(by_factor + by_time))
    return table


def _searches(prepared: Prepared) -> Iterator[tuple[Search, list[Place]]]:
    """Search the columns as they are, and then again if their leads show courses in time, or lags."""
    tested, sources = with_bends(prepared) if prepared.curves else (prepared, np.arange(len(prepared.terms)))
    sampling = prepared.sampling.in_time
    problem = Problem(
        tested.design,
        tested.response,
        tested.layout,
        sources,
        sampling.groups,
        Holes.of(prepared, sources),
        is_excluded=np.zeros(len(sources), bool) if tested.priority is None else tested.priority == 0,
        positive=tested.positive,
        lags=np.zeros(len(sources), int),
    )
    if is_serial := is_short_panel(sampling) or follows_time(sampling, prepared.design, prepared.response):
        whitening = Whitening(problem, sampling)
        if fixed := _columns(prepared, problem.terms(whitening.untestable())):
            unit = "time" if is_short_panel(sampling) else "series"
            note(f"Cannot test {listing(fixed)} in this panel, having only one value for each {unit}.")
        search, places = search_series(whitening)
    else:
        pilot, search, strength = tested.pilot(), Search(problem), np.zeros(len(sources))
        strength[pilot.coef.any(axis=0)] = pilot.effects
        strength = search.selection.features.totals(strength)
        places = search.settle(np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)])
    yield search, places
    leads = np.array([place.lead for place in places], int)
    clock = None if is_short_panel(sampling) else Clock.of(prepared)  # which has lost each time's mean
    if clock and (timed := with_timing(problem, leads, clock)):
        if is_serial:
            yield search_series(Whitening(timed, sampling))
        else:
            search = Search(timed)
            yield search, search.settle(leads)


def _columns(prepared: Prepared, terms: Iterable[int]) -> list[Any]:
    """Return the columns of X that these terms came from, each once: by name, or for an array by index."""
    names, source = prepared.terms.columns, prepared.terms.source
    return list(dict.fromkeys(int(term) if names is None else names[source[term]] for term in terms))


def _table(findings: list[Finding], prepared: Prepared) -> pd.DataFrame:
    leads = [each.lead for each in findings]
    sets = [_columns(prepared, [each.lead, *each.terms]) for each in findings]
    has_weight = np.where(
        prepared.curves.may_bend if prepared.curves else np.zeros(len(prepared.terms)), np.nan, 1
    )
    table = pd.DataFrame(
        {
            "lead": [columns[0] for columns in sets],
            "columns": pd.Series(sets, dtype=object),
            "effect": [(each.effect * has_weight[each.lead]).squeeze().tolist() for each in findings],
            "fdr": [each.fdr for each in findings],
        }
    )
    if any(lags := [each.lag for each in findings]):
        table["lag"] = lags
    if not all(located := [each.is_located for each in findings]):
        table["located"] = located
    terms = None if prepared.names is None else [prepared.names[lead] for lead in leads]
    if terms and terms != table["lead"].tolist():
        table["term"] = terms
    if prepared.response.family.task == "survival":
        table["proportional_p"] = proportional_hazards_of(prepared, leads)
    return with_places(table, prepared.X, np.array(leads, int))


def _note_limits(search: Search, sampling: Sampling, by_factor: list[Any], by_time: list[Any]) -> None:
    least_p_value = chdtrc(1, np.log(4) * search.observations)  # of the test of signs, when all agree
    if (tests := np.count_nonzero(search.allowed)) and least_p_value > search.step:
        unit = "row" if search.problem.groups is None else "period" if sampling.groups is None else "group"
        note(
            f"{counted(search.observations, unit)} are too few to show that any of {tests:,} columns is real."
        )
    if by_factor:
        note(
            f"A factor that many columns share has a strong effect, and absorbs that of "
            f"{listing(by_factor)}. Any of them may be real, or only follow the factor."
        )
    if by_time:
        note(
            f"A cycle or a trend in time absorbs the effect of {listing(by_time)}. Any of them may be real, "
            "or only follow the same course as the target. If the rows' order means nothing, use "
            f"""{option('cv="shuffled"', "--fold-shuffle")}."""
        )
