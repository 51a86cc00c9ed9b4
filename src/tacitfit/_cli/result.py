"""What a command has to say, for a person and for a script."""

import json
import math
import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    text: str
    data: dict[str, Any]

    def show(self, notes: list[str], as_json: bool) -> None:
        if as_json:
            print(json.dumps(_plain(self.data | {"notes": notes}), indent=1, default=str), flush=True)
            return
        if notes:
            print("".join(f"Note: {note}\n" for note in notes), file=sys.stderr)
        print(self.text, flush=True)


def _plain(value: Any) -> Any:
    """Strict JSON has no arrays of NumPy's, and no NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
