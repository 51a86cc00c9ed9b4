"""Run benchmark suites, print their rows, and record them in results/."""

import argparse
import datetime
import json
import os
import pkgutil
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import suites

RESULTS = Path(__file__).with_name("results")


def main():
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: all of {', '.join(names)}")
    chosen = parser.parse_args().suites or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    for name in chosen:
        suite = import_module(f"benchmarks.suites.{name}")
        rows = []
        with threadpool_limits(1):
            for row in suite.run():
                rows.append({key: rounded(value) for key, value in row.items()})
                print(name, json.dumps(rows[-1]), flush=True)
        record(name, rows)


def rounded(value):
    value = value.item() if hasattr(value, "item") else value
    return float(f"{value:.4g}") if isinstance(value, float) else value


def record(name, rows):
    result = {
        "date": datetime.date.today().isoformat(),
        "machine": f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}",
        "versions": {package: version(package) for package in ("numpy", "numba", "scikit-learn")},
        "rows": rows,
    }
    (RESULTS / f"{name}.json").write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
