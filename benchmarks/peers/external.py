"""Running a peer's script in its own environment, on one thread."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ENVIRONMENTS = Path(__file__).parents[2] / ".peers"
INTERPRETERS = {".R": ENVIRONMENTS / "r/bin/Rscript", ".py": ENVIRONMENTS / "python/bin/python"}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class PeerFailed(RuntimeError):
    """A peer is missing, crashed or ran out of time. Suites record the cause in their rows."""


def run_script(script, arrays, options, timeout=None):
    """Run `script` from this folder and return what it wrote to result.json.

    Its working folder holds options.json and, for each array, NAME.bin: float64 in column order,
    with the shape under options["shapes"]. The script times its own fit, so start-up is not counted.
    """
    path = Path(__file__).with_name(script)
    interpreter = INTERPRETERS[path.suffix]
    if not interpreter.exists():
        raise PeerFailed("not installed: run benchmarks/install_peers.sh")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for key, array in arrays.items():
            np.asarray(array, float).ravel(order="F").tofile(folder / f"{key}.bin")
        shapes = {key: np.shape(array) for key, array in arrays.items()}
        (folder / "options.json").write_text(json.dumps(options | {"shapes": shapes}))
        try:
            subprocess.run(
                [interpreter, path],
                cwd=folder,
                env=os.environ | ONE_THREAD,
                capture_output=True,
                text=True,
                timeout=timeout,
                check=True,
            )
        except subprocess.TimeoutExpired as error:
            raise PeerFailed(f"stopped after {timeout:g} s") from error
        except subprocess.CalledProcessError as error:
            raise PeerFailed(error.stderr.strip()[-300:] or f"exit status {error.returncode}") from error
        return json.loads((folder / "result.json").read_text())
