"""`tacitfit fit`: a file and a target in, a sparse model out."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

import tacitfit
from tacitfit._cli.cluster import cluster_client
from tacitfit._cli.common import running_arguments, written
from tacitfit._cli.genotypes import check_score_file, write_score_file
from tacitfit._cli.result import Result
from tacitfit._cli.sparse.effects import kept_effects
from tacitfit._cli.sparse.training import Training, prepare
from tacitfit._families import family_named
from tacitfit._features.origin import attach_origin
from tacitfit._inference.count_family import family_for_counts
from tacitfit._io.writing import check_model_output, check_outputs, check_report_output
from tacitfit._notes import note
from tacitfit._report.describing import describe, with_file_names
from tacitfit._report.effects_wording import effects_summary, findings_summary, with_term_names
from tacitfit._report.wording import score_tree

_REPORT_FDR = 0.1


def run(args: Namespace, notes: list[str]) -> Result:
    inputs = [args.file, args.labels] if args.labels else [args.file]
    check_outputs([args.out, args.report, args.score_file], inputs)
    check_model_output(args.out)
    check_report_output(args.report)
    check_score_file(args)
    training = prepare(args)
    X, y, params = training.X, training.target.y, training.fit_params
    fdr = args.fdr or (args.report and _REPORT_FDR)
    with cluster_client(args.scheduler):
        family = _family(args, training)
        model = _estimator(args, training, family).fit(X, y, **params)
        effects = kept_effects(model, X, y, params) if model.keep else None
        findings = tacitfit.discover(model, X, y, fdr, **params) if fdr else None
        evaluation = tacitfit.evaluate(model, X, y, **params) if args.report else None
    score = score_tree(evaluation) if evaluation else None
    attach_origin(model, replace(training.origin, family=family, score=score))
    if args.out:
        model.set_params(verbose=False, device=args.device).save(args.out)
    description, data = describe(model)
    text, estimated = [description], None
    if effects is not None:
        estimated = effects_summary(effects := with_term_names(effects, model), model, X)
        text, data = [*text, estimated], data | {"effects": effects.to_dict("records")}
    if findings is not None:
        findings = with_file_names(findings, model)
        found = findings_summary(findings, fdr, model, X)
        text, data = [*text, found], data | {"fdr": fdr, "findings": findings.to_dict("records")}
    if evaluation:
        from tacitfit._report.sparse_page import write_fit_report  # matplotlib is slow to load

        write_fit_report(args.report, model, evaluation, estimated, found, X, sources=inputs, notes=notes)
    ending = write_score_file(model, args.score_file) + _ending(args, model)
    return Result("\n\n".join([*text, "\n".join(ending)]), data)


def _family(args: Namespace, training: Training) -> str:
    """Return the family that was asked for or guessed. Held-out rows settle a guess of counts."""
    target = training.target
    family, reason = target.family, target.guessed_since
    if reason and family == "poisson" and "offset" not in training.fit_params:
        family = family_for_counts(
            _estimator(args, training, family), training.X, target.y, **training.fit_params
        )
        reason += "" if family == "poisson" else ", but a straight line predicts them better than a log link"
    if reason:
        note(f"Guessed the family {family}, since {reason} (--family sets this).")
    return family


def _estimator(args: Namespace, training: Training, family: str) -> Any:
    arguments: dict[str, Any] = {
        **running_arguments(args),
        **training.column_arguments,
        "device": "dask" if args.scheduler else args.device,
        "missing": "fill",
        "depth": args.depth or "auto",
        "init_scale": "auto" if args.init_scale is None else args.init_scale,
        "stop": args.stop,
        "cv": args.folds,
        "curves": args.curves,
        "interactions": args.interactions,
        "ensemble": args.ensemble,
        "max_features": args.max_features,
        "positive": args.positive,
    }
    task = family_named(family).task
    if task == "classes":
        return tacitfit.SparseClassifier(class_weight="balanced" if args.balanced else None, **arguments)
    if task == "survival":
        return tacitfit.SparseCox(ties=args.ties or "breslow", **arguments)
    return tacitfit.SparseRegressor(family=family, **arguments)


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
