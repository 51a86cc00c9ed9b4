"""Typed records in a model file. A file can name only the classes that are marked here."""

import dataclasses
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_CLASSES: dict[str, type] = {}


def storable(cls: _Class) -> _Class:
    """Let a dataclass be saved. Its name and its fields' names become part of the file format."""
    _CLASSES[cls.__name__] = cls
    return cls


def is_storable(value: object) -> bool:
    return _CLASSES.get(type(value).__name__) is type(value)


def fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.init}


@dataclasses.dataclass
class Stored:
    """A record as a file has it. Migrations work on these, so they need no class of any version."""

    kind: str
    fields: dict[str, Any]


def revived(tree: Any) -> Any:
    """The tree, with each `Stored` made into the class that it names."""
    if isinstance(tree, Stored):
        return _CLASSES[tree.kind](**revived(tree.fields))
    if isinstance(tree, dict):
        return {key: revived(value) for key, value in tree.items()}
    return type(tree)(map(revived, tree)) if isinstance(tree, list | tuple) else tree
