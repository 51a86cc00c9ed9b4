#!/usr/bin/env bash
# Installs the peers under .peers/. They need environments of their own: adelie pins an old numpy.
set -euo pipefail
cd "$(dirname "$0")/.."
micromamba create -y -p "$PWD/.peers/r" -c conda-forge r-glmnet r-softimpute r-susier r-survival r-jsonlite
python3 -m venv .peers/python
.peers/python/bin/pip install adelie abess scikit-surprise
