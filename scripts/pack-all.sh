#!/usr/bin/env bash
# Builds the addon for every platform on one Linux machine, and packs it. Takes the folder for the tarball, if any.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
command -v x86_64-linux-gnu-g++ >/dev/null || missing+=(g++-x86-64-linux-gnu)
command -v aarch64-linux-gnu-g++ >/dev/null || missing+=(g++-aarch64-linux-gnu)
command -v x86_64-w64-mingw32-g++-posix >/dev/null || missing+=(g++-mingw-w64-x86-64-posix)
if ((${#missing[@]} > 0)); then
  echo "A cross-compiler is missing. On Debian or Ubuntu: apt-get install ${missing[*]}" >&2
  exit 1
fi

node scripts/build-dist.cjs
node scripts/build-addon.cjs --arch x64
node scripts/build-addon.cjs --arch arm64
bash scripts/build-windows-addon.sh
node scripts/pack.cjs "$@"
