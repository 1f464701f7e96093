#!/bin/sh
# Installs what the benchmark's peers need into tests/bench/.installed, unless that is already done.
set -eu
cd "$(dirname "$0")"

# The 4.x line is the last that runs on Debian 12's Node.js.
NODE_RED=4.1.18

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    echo "Installing Debian's nodejs and npm, for Node-RED"
    $([ "$(id -u)" = 0 ] || echo sudo) sh ../../deploy/install-system.sh --as-root nodejs npm
fi

wanted=$({ pwd -P; cat install.sh peers/requirements.txt ../../deploy/constraints.txt; } | cksum)
[ "$(cat .installed/stamp 2>/dev/null)" != "$wanted" ] || exit 0

echo "Installing Celery and Node-RED into tests/bench/.installed"
"${PYTHON:-python3}" -m venv --clear .installed/venv
.installed/venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --constraint ../../deploy/constraints.txt --requirement peers/requirements.txt
npm install --prefix .installed --no-save --no-package-lock --no-audit --no-fund --ignore-scripts \
    --loglevel error "node-red@$NODE_RED"
echo "$wanted" >.installed/stamp
