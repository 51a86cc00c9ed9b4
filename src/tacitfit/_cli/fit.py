"""`tacitfit fit`: a file and a target in, a sparse model out."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import tacitfit
from tacitfit._cli.cluster import cluster_client, spread_matrix
from tacitfit._cli.common import running_arguments, written
from tacitfit._cli.describing import describe, with_file_names
from tacitfit._cli.genotypes import check_score_file, write_score_file
from tacitfit._cli.result import Result
from tacitfit._cli.sparse.training import Training, prepare
from tacitfit._families import family_named
from tacitfit._inference.discover import find, findings_table
from tacitfit._inference.evaluate import evaluate_sample
from tacitfit._inference.sample import Sample
from tacitfit._io.reading import matrix_names
from tacitfit._io.writing import check_model_output, check_outputs, check_report_output
from tacitfit._report.wording import findings_summary, score_tree

_REPORT_FDR = 0.1


def run(args: Namespace, notes: list[str]) -> Result:
    inputs = [args.file, args.labels] if args.labels else [args.file]
    check_outputs([args.out, args.report, args.score_file], inputs)
    check_model_output(args.out)
    check_report_output(args.report)
    check_score_file(args)
    training = prepare(args)
    estimator, sample = _estimator(args, training), training.problem
    fdr = args.fdr or (args.report and _REPORT_FDR)
    with cluster_client(args.scheduler) as client:
        if client:
            sample = replace(sample, X=spread_matrix(sample.X, client))
        model = sample.fit(clone(estimator))
        findings = _findings(model, sample, training, fdr) if fdr else None
        evaluation = evaluate_sample(estimator, sample) if args.report else None
    training.attach(model, score_tree(evaluation) if evaluation else None)
    if isinstance(training.problem.X, pd.DataFrame):  # a cluster's copy has no names
        model.feature_names_in_ = training.problem.X.columns.to_numpy(object)
    if args.out:
        model.set_params(verbose=False).save(args.out)
    description = describe(model)
    text, data = [description.text], description.data
    if findings is not None:
        found = findings_summary(findings, fdr, named := with_file_names(model))
        text, data = [*text, found], data | {"fdr": fdr, "findings": findings.to_dict("records")}
    if evaluation:
        from tacitfit._report.sparse_page import write_fit_report  # matplotlib is slow to load

        write_fit_report(
            args.report, named, evaluation, found, training.problem.X, sources=inputs, notes=notes
        )
    ending = write_score_file(model, args.score_file) + _ending(args, model)
    return Result("\n\n".join([*text, "\n".join(ending)]), data)


def _estimator(args: Namespace, training: Training) -> Any:
    arguments: dict[str, Any] = running_arguments(args) | {
        "depth": args.depth or "auto",
        "init_scale": "auto" if args.init_scale is None else args.init_scale,
        "stop": args.stop,
        "cv": args.folds,
        "ensemble": args.ensemble,
        "max_features": args.max_features,
        "positive": args.positive,
        "keep": training.keep,
        "feature_groups": training.feature_groups,
    }
    family = family_named(training.problem.family)
    if family.task == "classes":
        return tacitfit.SparseClassifier(class_weight="balanced" if args.balanced else None, **arguments)
    if family.task == "survival":
        return tacitfit.SparseCox(ties=args.ties or "breslow", **arguments)
    return tacitfit.SparseRegressor(family=family.name, **arguments)


def _findings(model: Any, sample: Sample, training: Training, fdr: float) -> pd.DataFrame:
    """The estimator saw encoded columns, so their names come from the file's record."""
    with clone(model)._prepared(sample.X, sample.y, **sample.fit_params) as prepared:
        findings = find(model, prepared, fdr)
    if record := training.encoding:
        return findings_table(findings, training.problem.X, record.features, record.owners)
    names = matrix_names(sample.X.shape[1], training.origin.first_index)
    return findings_table(findings, training.problem.X, names, names)


def _ending(args: Namespace, model: Any) -> list[str]:
    ending = written(model=args.out, report=args.report)
    if np.isinf(model.init_scale_) and model.support_.any():
        ending.append("Add --max-features N for a model of a few columns.")
    if not args.out:
        ending.append("Add --out MODEL to save the model.")
    if not args.report:
        ending.append("Add --report FILE.html for plots and a score on rows that the tuning never saw.")
    if not (args.fdr or args.report):
        ending.append("Add --fdr 0.1 to learn which columns are real.")
    return ending
