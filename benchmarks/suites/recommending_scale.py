"""Ten million simulated clicks on 100,000 items: the time and the whole process's peak memory."""

import resource

import numpy as np

from benchmarks.measuring import in_new_process, timed
from tacitfit import Recommender

N_CLICKS, N_USERS, N_ITEMS, N_TASTES = 10_000_000, 200_000, 100_000, 500


def simulate(n_clicks):
    """Users' activity is lognormal and popularity a power law. Half of a user's clicks are of their taste."""
    random = np.random.default_rng(0)
    activity = random.lognormal(size=N_USERS)
    users = np.repeat(
        np.arange(N_USERS, dtype=np.int32), random.multinomial(n_clicks, activity / activity.sum())
    )
    items = (N_ITEMS * random.random(n_clicks, np.float32) ** 3).astype(np.int32)
    is_own = random.random(n_clicks, np.float32) < 0.5
    return users, np.where(is_own, items - items % N_TASTES + users % N_TASTES, items)


def measure():
    Recommender().fit(*simulate(2000)).recommend(0)  # compiles
    model, seconds = timed(Recommender().fit, *simulate(int(1.21 * N_CLICKS)))  # some are repeats
    listing = timed(model.recommend, model.user_ids_[:1000])[1]
    return {
        "clicks": model.summary()._facts["clicks"],
        "items": len(model.item_ids_),
        "fit_seconds": seconds,
        "seconds_for_1000_lists": listing,
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
        "ndcg_at_10": model.scores_["ndcg"]["Recommender"],
        "most_popular_ndcg": model.scores_["ndcg"]["most popular"],
    }


def run():
    yield in_new_process(measure)
