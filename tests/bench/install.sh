#!/bin/sh
# Installs the benchmark's peers, and the release that is its baseline, into tests/bench/.installed,
# unless that is already done.
set -eu
cd "$(dirname "$0")"

RELEASE=8a9508a
NODE_RED=5.0.7
# Debian's Node.js is too old for that Node-RED, and only runs npm.
NODE=24.24.0

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    echo "Installing Debian's nodejs and npm, for Node-RED"
    $([ "$(id -u)" = 0 ] || echo sudo) sh ../../deploy/install-system.sh --as-root nodejs npm
fi

wanted=$({ pwd -P; cat install.sh peers/requirements.txt ../../deploy/constraints.txt; } | cksum)
[ "$(cat .installed/stamp 2>/dev/null)" != "$wanted" ] || exit 0

if ! git cat-file -e "$RELEASE^{commit}" 2>/dev/null; then
    echo "The benchmark's baseline is commit $RELEASE. Run it in a git clone that has the whole history." >&2
    exit 1
fi
rm -rf .installed

echo "Installing Celery and Node-RED into tests/bench/.installed"
"${PYTHON:-python3}" -m venv .installed/venv
# Celery pins a python-dateutil of its own.
grep -v '^python-dateutil=' ../../deploy/constraints.txt >.installed/constraints.txt
.installed/venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --constraint .installed/constraints.txt --requirement peers/requirements.txt
# npm's package `node` would fetch this same package, by an install script.
npm install --prefix .installed --no-save --no-package-lock --no-audit --no-fund --ignore-scripts \
    --loglevel error "node-red@$NODE_RED" "node-linux-$(node --print process.arch)@$NODE"

echo "Installing the release, commit $RELEASE, into tests/bench/.installed/release"
mkdir .installed/release
git -C ../.. archive "$RELEASE" | tar -x -C .installed/release
sh .installed/release/deploy/install-python.sh
echo "$wanted" >.installed/stamp
