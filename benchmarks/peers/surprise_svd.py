"""Surprise's SVD, tuned on the held-out entries and then refitted. Runs in the peers' environment."""

import itertools
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from surprise import SVD, Dataset, Reader

options = json.loads(Path("options.json").read_text())
rows, columns, values, held, test_rows, test_columns = (
    np.fromfile(f"{name}.bin") for name in ("rows", "columns", "values", "held", "test_rows", "test_columns")
)
held = held == 1
centre, scale = values.mean(), values.std()
entries = pd.DataFrame({"row": rows, "column": columns, "value": (values - centre) / scale})
reader = Reader(rating_scale=(entries.value.min(), entries.value.max()))


def training_set(frame):
    return Dataset.load_from_df(frame, reader).build_full_trainset()


def fit(data, epochs, penalty):
    return SVD(n_factors=50, n_epochs=epochs, reg_all=penalty, random_state=0).fit(data)


def predict(model, rows, columns):
    return centre + scale * np.array([model.predict(*cell).est for cell in zip(rows, columns, strict=True)])


began = time.perf_counter()
train, losses, capped = training_set(entries[~held]), {}, False
for setting in itertools.product((50, 20), (0.06, 0.02, 0.15)):
    if capped := time.perf_counter() - began > options["tuning_seconds"]:
        break
    losses[setting] = np.mean((predict(fit(train, *setting), rows[held], columns[held]) - values[held]) ** 2)
model = fit(training_set(entries), *min(losses, key=losses.get))
result = {"seconds": time.perf_counter() - began, "capped": capped}
result["predictions"] = predict(model, test_rows, test_columns).tolist()
Path("result.json").write_text(json.dumps(result))
