#!/bin/sh
# Installs the PLC simulators and the OpenID provider that tests use, pinned, unless that is already done.
# They go in this folder's node_modules and .installed, which git ignores.
set -eu
cd "$(dirname "$0")"

# `npm ci` empties node_modules first, so a second run waits here and then finds the work done.
exec 9<install.sh
flock 9

wanted=$(cat package.json package-lock.json requirements.txt | cksum)
[ "$(cat .installed/stamp 2>/dev/null)" != "$wanted" ] || [ ! -d node_modules ] || exit 0

echo "Installing the PLC simulators and the OpenID provider into tests/connector/peers"
rm -rf .installed
npm ci --omit=optional --ignore-scripts --no-audit --no-fund --loglevel error
../../../.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps \
    --target .installed --requirement requirements.txt
echo "$wanted" >.installed/stamp
