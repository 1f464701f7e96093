#!/bin/sh
# Installs this checkout into .venv at the pinned versions, unless that is already done.
#
#   deploy/install-python.sh         what Floorline needs to run
#   deploy/install-python.sh --dev   and the tools that check it
set -eu
cd "$(dirname "$0")/.."

if [ "${1:-}" = --dev ]; then
    target=".[dev]" stamps=".venv/installed-dev .venv/installed"
else
    target="." stamps=".venv/installed"
fi

# The path counts too: a virtual environment that was moved or copied still runs the old folder's code.
wanted=$({ pwd -P; cat pyproject.toml deploy/constraints.txt; } | cksum)
if [ "$(cat "${stamps%% *}" 2>/dev/null)" = "$wanted" ] && .venv/bin/python -c '' 2>/dev/null; then
    exit 0
fi

if [ "$(cat .venv/made-in 2>/dev/null)" != "$(pwd -P)" ] || ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    echo "Making a virtual environment in .venv"
    "${PYTHON:-python3}" -m venv --clear .venv
    pwd -P >.venv/made-in
fi

echo "Installing Floorline's Python packages into .venv, at the versions in deploy/constraints.txt"
.venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --constraint deploy/constraints.txt --editable "$target"
for stamp in $stamps; do
    echo "$wanted" >"$stamp"
done
