"""`tacitfit reproduce`: the papers' experiments."""

import argparse
import sys
from typing import Any

from tacitfit._cli.result import Result
from tacitfit._experiments.catalog import select
from tacitfit._experiments.experiment import Experiment, Options
from tacitfit._experiments.matrix.baselines import require_cvxpy
from tacitfit._experiments.runner import QUICK_NOTE, Outcome, run_experiments


def run(args: argparse.Namespace, notes: list[str]) -> Result:
    options = Options(quick=args.quick, seed=args.seed, draws=args.draws, image=args.image)
    chosen = select(args.names)
    experiments = _runnable(chosen, notes)
    outcomes = []
    for outcome in run_experiments(experiments, options, args.out, n_jobs=args.threads, verbose=args.verbose):
        outcomes.append(outcome)
        # A log has no progress bar, and a full run takes minutes.
        print(f"[{len(outcomes)}/{len(experiments)}] {outcome.experiment.name} is done", file=sys.stderr)
    if options.quick:
        notes.append(QUICK_NOTE)
    verdicts = [verdict for outcome in outcomes for verdict in outcome.verdicts]
    held = sum(verdict.holds for verdict in verdicts)
    tally = f"{held} of {len(verdicts)} claims hold. Figures, numbers and verdicts are in {args.out}."
    return Result(
        "\n\n".join([*map(_text, outcomes), tally]),
        {
            "quick": options.quick,
            "experiments": [_data(outcome) for outcome in outcomes],
            "skipped": [experiment.name for experiment in chosen if experiment not in experiments],
        },
    )


def _runnable(experiments: list[Experiment], notes: list[str]) -> list[Experiment]:
    """Leave out the experiments that need cvxpy if it is missing. It is an error if none remains."""
    try:
        require_cvxpy()
    except ImportError as error:
        runnable = [experiment for experiment in experiments if not experiment.needs_cvxpy]
        if not runnable:
            raise
        if skipped := [experiment.name for experiment in experiments if experiment.needs_cvxpy]:
            notes.append(f"Skipped {', '.join(skipped)}. {error}")
        return runnable
    return experiments


def _text(outcome: Outcome) -> str:
    lines = [outcome.experiment.name, f"  Full settings: {outcome.experiment.settings}"]
    for verdict in outcome.verdicts:
        lines += [f"  [{verdict.word}] {verdict.claim}", *(f"      {check.text}" for check in verdict.checks)]
    return "\n".join(lines)


def _data(outcome: Outcome) -> dict[str, Any]:
    return {
        "name": outcome.experiment.name,
        "settings": outcome.experiment.settings,
        "files": [str(file) for file in outcome.files],
        "verdicts": [
            {
                "claim": verdict.claim,
                "holds": verdict.holds,
                "checks": [{"text": check.text, "passed": check.passed} for check in verdict.checks],
            }
            for verdict in outcome.verdicts
        ],
    }
