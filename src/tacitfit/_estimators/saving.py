"""`save`, for every estimator."""

import os
from collections.abc import Set
from typing import Any, ClassVar

from sklearn.utils.validation import check_is_fitted

from tacitfit._flow.path import Path
from tacitfit._storage.container import ESTIMATORS, write_model
from tacitfit._storage.records import fields_of

_SAVED_IF_SET = ("n_features_in_", "feature_names_in_", "_origin")


class Saveable:
    """Saves the arguments, `path_` and the attributes named in `_saved`.

    Those names and the layout of their values are the file format: changing one needs a new
    format version and a step in `_storage/migrations`.
    """

    _saved: ClassVar[tuple[str, ...]]
    path_: Path

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to `path`, for `tacitfit.load`."""
        check_is_fitted(self)
        names = [name for name in (*self._saved, *_SAVED_IF_SET) if hasattr(self, name)]
        model = {
            "estimator": next(kind.__name__ for kind in type(self).__mro__ if kind.__name__ in ESTIMATORS),
            "arguments": self._arguments_to_save(),
            "attributes": {name: getattr(self, name) for name in names},
            "path": _path_to_tree(self._path_to_save()) if hasattr(self, "path_") else None,
        }
        write_model(path, model)

    def _check_whole(self, names: Set[str]) -> None:
        """Raise an error if these saved attributes are not the ones expected, or do not fit together."""
        if odd := (names - set(_SAVED_IF_SET)) ^ set(self._saved):
            raise ValueError(f"its part {min(odd)!r} is lost or unknown")
        self.summary()  # type: ignore[attr-defined]

    def _path_to_save(self) -> Path:
        return self.path_

    def _arguments_to_save(self) -> dict[str, Any]:
        arguments = self.get_params(deep=False)  # type: ignore[attr-defined]
        if hasattr(arguments.get("random_state"), "get_state"):
            arguments["random_state"] = None  # a generator has moved on since the fit
        if arguments.get("device") is not None:
            arguments["device"] = str(arguments["device"])
        return arguments

    @classmethod
    def _from_saved_arguments(cls, arguments: dict[str, Any]) -> Any:
        return cls(**arguments)


def _path_to_tree(path: Path) -> dict[str, Any]:
    return fields_of(path) | {"_points": (type(path._points).__name__, fields_of(path._points))}
