#!/usr/bin/env bash
# Installs the peers. R's, and those that pin an old numpy, go under .peers/; the rest into the active environment.
set -euo pipefail
cd "$(dirname "$0")/.."
micromamba create -y -p "$PWD/.peers/r" -c conda-forge r-glmnet r-softimpute r-susier r-mice r-survival r-jsonlite
pip install --editable ".[benchmarks]"
python3 -m venv .peers/python
.peers/python/bin/pip install adelie abess scikit-surprise
