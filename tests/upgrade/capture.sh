#!/bin/sh
# Makes tests/upgrade/8a9508a/ again, by running capture.py inside an export of that release.
#
#   tests/upgrade/capture.sh [PYTHON]
#
# PYTHON is an interpreter that has the release's dependencies. Without it they are installed afresh.
set -eu
commit=8a9508a
here=$(cd "$(dirname "$0")" && pwd)
release=$(mktemp -d)
trap 'rm -rf "$release"' EXIT

git -C "$here/../.." archive "$commit" | tar -x -C "$release"
mkdir "$release/tests/upgrade"
cp "$here/capture.py" "$here/machine.py" "$release/tests/upgrade"

if [ $# -gt 0 ]; then
    python=$(realpath --no-symlinks "$1")
else
    python3 -m venv "$release/.venv"
    python=$release/.venv/bin/python
    "$python" -m pip install --quiet --constraint "$release/deploy/constraints.txt" "$release"
fi

cd "$release"
# The export's packages come before any Floorline that the interpreter has installed.
PYTHONPATH=$(printf '%s:' "$release"/libs/* "$release"/services/*)$release \
    "$python" -m tests.upgrade.capture "$here/$commit"
