"""From what `fit` takes to the engine's terms. `discover`, `effects` and `evaluate` take this route too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tacitfit._estimators.sparse import arguments as checking
from tacitfit._estimators.sparse.curves.arguments import dates_to_read, request_of, wants_curves
from tacitfit._estimators.sparse.curves.search import curved_pilot
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.sampling import sampling_of_design, sampling_of_table, table_of
from tacitfit._families.family import Response
from tacitfit._families.rows import row_weights
from tacitfit._features.as_design import as_design
from tacitfit._features.frames import as_pandas
from tacitfit._features.inputs import checked_input, learn_input
from tacitfit._features.joined import genotypes_in, lined_up
from tacitfit._features.sampling import Sampling
from tacitfit._features.targets import check_file_cells, check_offset, without_coded_rows
from tacitfit._features.terms import listed
from tacitfit._flow.folds import Split, make_splits
from tacitfit._flow.progress import progress_meter
from tacitfit._notes import note
from tacitfit._operators.genotype_samples import check_phenotypes
from tacitfit._threads import worker_threads


@contextmanager
def prepared_for(model: Any, X: Any, y: Any, **row_data: Any) -> Iterator[Prepared]:
    """Turn what `fit` takes into the engine's terms, and set the attributes that describe the input."""
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    checking.check_switches(model)
    has_curves = wants_curves(model)
    raw, X = (X := as_pandas(X)), checked_input(X)
    row_data = {name: lined_up(raw, values, name) for name, values in row_data.items()}
    check_file_cells(y := lined_up(raw, y, "y"), model._family_for, row_data)
    y, weights = _usable_target(model, raw, y, row_weights(row_data.pop("sample_weight", None), X.shape[0]))
    check_offset(row_data.get("offset"), model.numeric)
    dependence = {name: row_data.pop(name, None) for name in ("groups", "times")}
    response = model._response(y, weights, **row_data)
    predictors = [
        *listed(model.keep),
        *listed(model.numeric),
        *getattr(raw, "attrs", {}).get("categorical", ()),
    ]
    table = table_of(raw, len(response.weights))
    sampling = sampling_of_table(table, response, cv=model.cv, kept=predictors, **dependence)
    with worker_threads(model.n_jobs) as workers, progress_meter(model.verbose, "Fitting") as meter:
        model._encoder, encoded, terms = learn_input(
            X,
            model.missing,
            numeric=model.numeric,
            keep=model.keep,
            dated=dates_to_read(model),
            group_id=sampling.id_column,
            factors=table,
            workers=workers,
        )
        model.n_features_in_ = len(terms)
        vars(model).pop("feature_names_in_", None)
        if terms.names is not None:
            model.feature_names_in_ = np.array(terms.names, object)
        layout = checking.column_layout(model, terms, len(response.offset))
        priority = checking.column_priorities(model, terms, layout)
        design = as_design(encoded.matrix, workers, model.device)
        sampling = sampling_of_design(sampling, table, design, response)
        table.clear()  # its copies would add to the fit's peak of memory
        if sampling.note:
            note(sampling.note)
        first = Prepared(
            X=raw,
            table=table,
            y=y,
            encoder=model._encoder,
            encoded=encoded,
            design=design,
            response=response,
            terms=terms,
            layout=layout,
            priority=priority,
            sampling=sampling,
            splits=_splits(model, response, sampling),
            standardize=model.standardize,
            positive=model.positive,
            meter=meter,
        )
        first = replace(first, curves=request_of(model, first) if has_curves else None)
        pilot = curved_pilot if has_curves else lambda each: each.pilot().predictor.T
        response = response.family.refined(response, lambda each: pilot(replace(first, response=each)))
        yield replace(first, response=response)


def _usable_target(model: Any, X: Any, y: Any, weights: np.ndarray) -> tuple[Any, np.ndarray]:
    """Deal with the codes for missing in y, and return it with the rows' weights."""
    if genotypes_in(X) is not None and model.numeric is not True:
        check_phenotypes(y, model._family_for(y).name in ("gaussian", "binomial", "multinomial"))
    return without_coded_rows(X, y, weights, model.missing, model.numeric)


def _splits(model: Any, response: Response, sampling: Sampling) -> list[Split]:
    balance = response.balance
    splits = make_splits(
        model.cv,
        response.target[0] if balance is None else balance,
        response.weights,
        strata=balance,
        groups=sampling.groups,
        times=sampling.times,
        random_state=model.random_state,
    )
    if model.stop == "1se" and len(splits) < 2:
        raise ValueError('stop="1se" needs at least two folds to measure a standard error.')
    return splits
