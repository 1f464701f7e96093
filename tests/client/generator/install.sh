#!/bin/sh
# Installs openapi-python-client into this folder's .installed, pinned, unless that is already done.
set -eu
cd "$(dirname "$0")"

wanted=$(cksum <requirements.txt)
[ "$(cat .installed/stamp 2>/dev/null)" != "$wanted" ] || exit 0

echo "Installing openapi-python-client into tests/client/generator"
rm -rf .installed
../../../.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps \
    --target .installed --requirement requirements.txt
echo "$wanted" >.installed/stamp
