"""Format 1 kept how the command line read its file as a dict, in the attribute `_table`."""

from typing import Any

from tacitfit._storage.records import Stored


def make_record(model: dict[str, Any]) -> None:
    attributes = model["attributes"]
    if table := dict(attributes.get("_table", {})):
        if columns := table.pop("columns", None):
            stored = [Stored(column.pop("type").title(), column) for column in map(dict, columns)]
            attributes["_record"] = Stored("TableRecord", {"columns": stored})
        if (
            "first_index" in table
        ):  # format 1 did not say, so only a file that counted from 1 is taken for one
            table["is_libsvm"] = table["first_index"] == 1
        attributes["_origin"] = Stored("CompletedFile" if "layout" in table else "TrainingFile", table)
