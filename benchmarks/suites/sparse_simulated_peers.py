"""The peers' errors on the simulated problems. They are slow, and do not depend on our code."""

from benchmarks.suites.sparse_simulated import PROBLEMS, SEEDS, compare, problem

SEEDS_FOR_SLOW_PEERS = 3
RECORDED = ("method", "version", "seeds", "error", "nonzero", "exact supports")


def run():
    for name in PROBLEMS:
        seeds = SEEDS_FOR_SLOW_PEERS if name in ("wide", "tall") else SEEDS
        seeds_of = dict.fromkeys(("tacitfit", "glmnet", "adelie", "abess", "LassoCV"), seeds)
        seeds_of["abess"] = 1 if name == "tall" else seeds  # it takes minutes
        for row in compare((problem(name, seed) for seed in range(seeds)), "gaussian", seeds_of):
            if row["method"] != "tacitfit":
                yield {"problem": name} | {key: row[key] for key in RECORDED}
