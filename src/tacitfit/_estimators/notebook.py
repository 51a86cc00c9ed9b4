"""How an estimator shows in a notebook."""

from typing import Any


class ShowsSummary:
    """Once fitted, the summary stands above scikit-learn's own diagram. List it before `BaseEstimator`."""

    def _repr_mimebundle_(self: Any, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        if (hasattr(self, "path_") or hasattr(self, "scores_")) and "text/html" in bundle:
            bundle["text/html"] = self.summary()._repr_html_() + bundle["text/html"]
        return bundle
