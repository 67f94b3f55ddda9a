#!/bin/sh
# Installs MicroPython from conda-forge into .tools/, once, and prints its bin directory.
set -eu
prefix="$(cd "$(dirname "$0")/.." && pwd)/.tools/micropython"
if [ ! -x "$prefix/bin/micropython" ]; then
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "micropython>=1.28" >&2
fi
echo "$prefix/bin"
