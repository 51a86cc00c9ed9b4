"""The `tacitfit` command. A command's module is imported only to run it, so that --help is instant."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from tacitfit._cli.arguments import parse_arguments
from tacitfit._notes import gathered_notes, naming_flags
from tacitfit._storage.atomic import all_or_none

_USER_MISTAKE = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = parse_arguments(argv)
        command = import_module(f"{__name__}.{args.command}")
        with gathered_notes() as notes, naming_flags(), all_or_none():
            result = command.run(args, notes)
        result.show(notes, as_json=args.json)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"tacitfit: error: {_one_line(error)}", file=sys.stderr)
        return _USER_MISTAKE
    except KeyboardInterrupt:
        print("tacitfit: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    prefix = "Out of memory. " if isinstance(error, MemoryError) else ""
    return prefix + " ".join(str(error).splitlines())
