#!/bin/sh
# Installs the tools that check JavaScript into node_modules at the pinned versions, unless that is already done.
set -eu
cd "$(dirname "$0")/.."

# `npm ci` empties node_modules first, so a second run waits here and then finds the work done.
exec 9<deploy/install-node-tools.sh
flock 9

# Biome's program is built for one kind of CPU.
wanted=$({ uname -sm; cat package.json package-lock.json; } | cksum)
[ "$(cat node_modules/.installed 2>/dev/null)" != "$wanted" ] || exit 0

echo "Installing Biome and TypeScript into node_modules, at the versions in package-lock.json"
npm ci --include=dev --include=optional --no-audit --no-fund --loglevel error
# npm passes over an optional package that it could not fetch, and Biome's program is one.
node_modules/.bin/biome --version >/dev/null
echo "$wanted" >node_modules/.installed
