"""`tacitfit fit`: a file and a target in, a sparse model out."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import tacitfit
from tacitfit._cli.cluster import cluster_client, spread_matrix
from tacitfit._cli.common import running_arguments, written
from tacitfit._cli.describing import describe, with_file_names
from tacitfit._cli.result import Result
from tacitfit._cli.scoring import nested_score
from tacitfit._cli.targets import CLASS_FAMILIES
from tacitfit._cli.training import Training, prepare
from tacitfit._report import write_report
from tacitfit._tables.writing import check_model_output, check_outputs, check_report_output


def run(args: Namespace, notes: list[str]) -> Result:
    inputs = [args.file, args.labels] if args.labels else [args.file]
    check_outputs([args.out, args.report], inputs)
    check_model_output(args.out)
    check_report_output(args.report)
    training = prepare(args)
    model, problem = _estimator(args, training), training.problem
    with cluster_client(args.scheduler) as client:
        if client:
            problem = problem.with_data(spread_matrix(problem.X, client))
        problem.fit(model, args.folds)
        score = nested_score(model, problem, args.folds) if args.report else None
    training.attach(model, score and score.to_tree())
    if isinstance(training.problem.X, pd.DataFrame):  # a cluster's copy has no names
        model.feature_names_in_ = training.problem.X.columns.to_numpy(object)
    if args.out:
        model.set_params(verbose=False).save(args.out)
    if score:
        write_report(
            args.report, with_file_names(model), score, sources=inputs, notes=notes, X=training.problem.X
        )
    description = describe(model)
    ending = written(model=args.out, report=args.report)
    if np.isinf(model.init_scale_) and model.support_.any():
        ending.append("Add --max-features N for a model of a few columns.")
    if not args.out:
        ending.append("Add --out MODEL to save the model.")
    if not args.report:
        ending.append("Add --report FILE.html for plots and a score on rows that the tuning never saw.")
    return Result("\n".join([description.text, "", *ending]), description.data)


def _estimator(args: Namespace, training: Training) -> Any:
    arguments: dict[str, Any] = running_arguments(args) | {
        "depth": args.depth or "auto",
        "init_scale": "auto" if args.init_scale is None else args.init_scale,
        "stop": args.stop,
        "max_features": args.max_features,
        "positive": args.positive,
        "keep": training.keep,
        "feature_groups": training.feature_groups,
    }
    family = training.problem.family
    if family in CLASS_FAMILIES:
        return tacitfit.SparseClassifier(class_weight="balanced" if args.balanced else None, **arguments)
    if family == "cox":
        return tacitfit.SparseCox(**arguments)
    return tacitfit.SparseRegressor(family=family, **arguments)
