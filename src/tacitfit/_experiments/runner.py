"""Running experiments on every core, and writing each one's figure, numbers and verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from matplotlib.figure import Figure

from tacitfit._experiments.experiment import Experiment, Options, Trial
from tacitfit._experiments.verdicts import Verdict
from tacitfit._flow.progress import progress_meter
from tacitfit._storage.atomic import replacing

QUICK_NOTE = "A quick run has fewer draws and smaller problems than the criteria were set for."


@dataclass(frozen=True)
class Outcome:
    experiment: Experiment
    verdicts: list[Verdict]
    files: list[Path]


def run_experiments(
    experiments: Sequence[Experiment], options: Options, out: Path, *, n_jobs: int | None, verbose: bool
) -> Iterator[Outcome]:
    """Run all trials from one queue, so that no core waits while an experiment's last trial ends."""
    plans = [experiment.trials(options) for experiment in experiments]
    out.mkdir(parents=True, exist_ok=True)
    # Processes, since a step of matrix descent is too short to gain from threads.
    with (
        parallel_config("loky", inner_max_num_threads=1),
        Parallel(n_jobs, return_as="generator", batch_size=1) as parallel,
        progress_meter(verbose, "Reproducing", total=sum(map(len, plans))) as meter,
    ):
        results = parallel(delayed(_tabulate)(trial) for trial in chain(*plans))
        for experiment, plan in zip(experiments, plans, strict=True):
            parts = []
            for number in range(1, len(plan) + 1):
                meter(f"{experiment.name}, trial {number} of {len(plan)}")
                parts.append(next(results))
            yield _write(experiment, pd.concat(parts, ignore_index=True), options, out)


def _tabulate(trial: Trial) -> pd.DataFrame:
    table = trial()
    return table.assign(**trial.keywords)[[*trial.keywords, *table]]


def _write(experiment: Experiment, table: pd.DataFrame, options: Options, out: Path) -> Outcome:
    numbers, figure, report = (out / f"{experiment.name}.{ending}" for ending in ("csv", "png", "md"))
    with replacing(numbers) as temporary:
        table.to_csv(temporary, index=False, float_format="%.7g")
    verdicts = experiment.judge(table)
    with replacing(figure) as temporary:
        _with_caveats(experiment.draw(table), verdicts, options).savefig(temporary, dpi=100)
    with replacing(report) as temporary:
        temporary.write_text(_report(experiment, verdicts, options), encoding="utf-8")
    return Outcome(experiment, verdicts, [figure, numbers, report])


def _with_caveats(figure: Figure, verdicts: list[Verdict], options: Options) -> Figure:
    """A title states what is claimed, so it must also say when this run disagrees."""
    title = figure.get_suptitle() + (" (quick run)" if options.quick else "")
    caveats = [f'Does not hold: "{verdict.claim}"' for verdict in verdicts if not verdict.holds]
    figure.suptitle("\n".join([title, *caveats]), fontweight="bold", wrap=True)
    return figure


def _report(experiment: Experiment, verdicts: list[Verdict], options: Options) -> str:
    rows = [
        f"| {verdict.claim} | {'<br>'.join(check.text for check in verdict.checks)} | {verdict.word} |"
        for verdict in verdicts
    ]
    blocks = [
        f"# {experiment.name}",
        f"Full settings: {experiment.settings}",
        *([QUICK_NOTE] if options.quick else []),
        f"![{experiment.name}]({experiment.name}.png)",
        "\n".join(["| Claim | Measured | Verdict |", "|---|---|---|", *rows]),
    ]
    return "\n\n".join(blocks) + "\n"
