#!/bin/sh
# Installs Tryton into .tryton, with a database that each test run copies, unless that is already done.
set -eu
cd "$(dirname "$0")/../.."

wanted=$({ pwd -P; cat tests/tryton/install.sh tests/tryton/requirements.txt tests/tryton/seed.py; } | cksum)
if [ "$(cat .tryton/installed 2>/dev/null)" = "$wanted" ] && .tryton/bin/python -c '' 2>/dev/null; then
    exit 0
fi

echo "Installing Tryton into .tryton, at the versions in tests/tryton/requirements.txt"
"${PYTHON:-python3}" -m venv --clear .tryton
.tryton/bin/python -m pip install --quiet --disable-pip-version-check --requirement tests/tryton/requirements.txt

export TRYTOND_DATABASE__URI=sqlite:// TRYTOND_DATABASE__PATH="$PWD/.tryton" TRYTONPASSFILE=.tryton/password
.tryton/bin/python -c 'import secrets; print(secrets.token_urlsafe())' >"$TRYTONPASSFILE"
touch .tryton/plant.sqlite
.tryton/bin/trytond-admin --database plant --email admin@plant.example \
    --update production stock_lot --activate-dependencies
.tryton/bin/python tests/tryton/seed.py >.tryton/key
echo "$wanted" >.tryton/installed
