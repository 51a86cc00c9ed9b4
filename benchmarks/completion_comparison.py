"""The default MatrixCompleter and its peers on the same splits."""

import numpy as np

from benchmarks.measuring import geometric_mean, timed
from benchmarks.peers.external import PeerFailed
from tacitfit import MatrixCompleter


def tacitfit(split):
    model, seconds = timed(MatrixCompleter().fit, split.given())
    predictions = model.predict_entries(split.test_rows, split.test_columns)
    return {"predictions": predictions, "seconds": seconds, "rank": model.rank_}


def compare(problem, splits, peers):
    """A row for each method: geometric means over the splits, and the worst split against tacitfit."""
    tacitfit(splits[0])  # loads the compiled code
    ours = None
    for method in (tacitfit, *peers):
        row = {"problem": problem, "method": method.__name__, "splits": len(splits)}
        try:
            results = [method(split) for split in splits]
        except PeerFailed as error:
            yield row | {"failed": str(error)}
            continue
        errors = np.array([split.rmse(r["predictions"]) for split, r in zip(splits, results, strict=True)])
        row |= {"rmse": geometric_mean(errors), "seconds": geometric_mean([r["seconds"] for r in results])}
        if ours is None:
            ours, our_errors = row, errors
            yield row | {"ranks": [result["rank"] for result in results]}
        else:
            yield row | {
                "our_rmse_over_this": ours["rmse"] / row["rmse"],
                "on_our_worst_split": max(our_errors / errors),
                "our_speedup": row["seconds"] / ours["seconds"],
                "capped": any(result.get("capped") for result in results),
            }
