"""The peers for curves and pairs. Each fits a table, and predicts new rows' mean or chance of class 1."""

import warnings

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def predicted(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def boosted_trees(X, y, new_rows, has_classes):
    kind = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
    return predicted(kind(max_iter=1000, early_stopping=True, random_state=0).fit(X, y), new_rows)


def ebm(X, y, new_rows, has_classes, **options):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingClassifier if has_classes else ExplainableBoostingRegressor
    with warnings.catch_warnings(action="ignore"):
        return predicted(kind(outer_bags=2, n_jobs=1, random_state=0, **options).fit(X, y), new_rows)
