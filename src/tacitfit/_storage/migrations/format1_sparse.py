"""Format 1 had one run in a sparse model, and one baseline hazard with no record of the last follow-up."""

from typing import Any

import numpy as np

from tacitfit._storage.records import Stored


def list_members(model: dict[str, Any]) -> None:
    if "coef_" in model["attributes"]:
        model["attributes"]["_members"] = [{"member": "the only run", "share": 1.0}]


def make_baselines(model: dict[str, Any]) -> None:
    if model["estimator"] != "SparseCox":
        return
    attributes = model["attributes"]
    times = np.append(-np.inf, attributes["event_times_"])
    baselines = {
        "times": times,
        "log_hazard": np.append(-np.inf, attributes.pop("_log_hazard")),
        "bounds": np.array([0, len(times)]),
        "followed_until": np.array([np.inf]),
    }
    attributes |= {"strata_": None, "_baselines": Stored("Baselines", baselines)}
