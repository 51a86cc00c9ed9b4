"""How many of the items that a user went on to like are in their top 10."""

import numpy as np
import pandas as pd

from benchmarks.completion_problems import RATINGS, real
from tacitfit import MatrixCompleter


def most_popular(given, users):
    ranked, seen = given.item.value_counts().index, given.groupby("user").item.agg(set)
    lists = []
    for user in users:
        own = seen.get(user, set())
        lists += [(user, item) for item in ranked[: 10 + len(own)].difference(own, sort=False)[:10]]
    return pd.DataFrame(lists, columns=["user", "item"])


def run():
    for name in RATINGS:
        split = real(name, seed=0)
        given = pd.DataFrame({"user": split.rows, "item": split.columns, "value": split.values})
        is_liked = split.test_values >= np.quantile(split.values, 0.75)
        liked = pd.DataFrame({"user": split.test_rows, "item": split.test_columns})[is_liked]
        model, users = MatrixCompleter().fit_entries(given), liked.user.unique()
        methods = {
            "recommend": model.recommend(users),
            "recommend, popularity=0": model.recommend(users, popularity=0),
            "most popular": most_popular(given, users),
        }
        for method, lists in methods.items():
            found = liked.merge(lists, how="left", indicator=True)
            raters = given.item.value_counts()[lists.item]
            yield {
                "problem": name,
                "method": method,
                "recall_at_10": (found["_merge"] == "both").groupby(found.user).mean().mean(),
                "fewest_raters": raters.min(),
                "median_raters": raters.median(),
            }
