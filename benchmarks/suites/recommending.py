"""NDCG at 10 on a hidden fifth of the clicks, and the CPU time to tune and fit. ALS needs `implicit`."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.measuring import cpu_timed, load_shared
from benchmarks.peers.clicks import METHODS, ndcg, scored_users, split, top_ten
from tacitfit import Recommender

LOGS = ("online_retail", "msweb", "filmtrust", "jester5k", "movietweetings100k")


def load_clicks(name):
    """The items with three clicks or more, and then the users with as many."""
    arrays = load_shared(name)
    log = pd.DataFrame(
        {"user": arrays.get("user", arrays.get("row")), "item": arrays.get("item", arrays.get("col"))}
    )
    for column in ("item", "user"):
        log = log[log.groupby(column)[column].transform("size") >= 3]
    codes = [pd.factorize(log[column], sort=True)[0].astype(np.int32) for column in log]
    return sp.csr_array((np.ones(len(log), np.float32), codes))


def run():
    Recommender().fit(sp.random_array((300, 300), density=0.05, rng=0)).recommend()  # compiles
    for name in LOGS:
        given, hidden = split(load_clicks(name), 0.2, seed=0)
        users = scored_users(given, hidden)
        model, seconds = cpu_timed(Recommender().fit, given)
        lists, listing = cpu_timed(model.recommend, users)
        lists = (
            lists.pivot(index="user", columns="rank", values="item").reindex(users).fillna(-1).to_numpy(int)
        )
        results = {"Recommender": (lists, seconds, listing)}
        for method, fit in METHODS.items():
            scorer, seconds = cpu_timed(fit, given)
            lists, listing = cpu_timed(top_ten, scorer, given, users)
            results[method] = lists, seconds, listing
        for method, (lists, seconds, listing) in results.items():
            yield {
                "problem": name,
                "items": given.shape[1],
                "method": method,
                "ndcg_at_10": ndcg(lists, hidden[users]),
                "fit_seconds": seconds,
                "list_seconds": listing,
            }
