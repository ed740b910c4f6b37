#!/usr/bin/env bash
# Runs test/windows, or the files that are given, in Node for Windows under Wine.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/.build/windows
export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
# With a display, Wine would open windows. The others are paths of this system.
unset DISPLAY WAYLAND_DISPLAY NODE_EXTRA_CA_CERTS WATCHGPU_PYTHON PYTHONPATH

if ! command -v wine >/dev/null; then
  echo 'These tests need Wine: apt-get install wine wine64' >&2
  exit 1
fi
# It serves this prefix only, and takes the prefix's programs with it.
trap 'wineserver -k || true; wineserver -w' EXIT

# Takes a name and a command. A step that was cut short is begun afresh.
once() {
  [ ! -e "$work/$1.done" ] || return 0
  rm -rf "${work:?}/$1"
  "${@:2}"
  touch "$work/$1.done"
}

from_conda() {
  micromamba create --yes --quiet --channel conda-forge --platform win-64 --prefix "$work/$1" "${@:2}"
}

make_prefix() {
  winecfg -v win10
  # The registry is saved when the server ends.
  wineserver -w
}

mkdir -p "$work"
once node from_conda node --no-deps nodejs=22
once python from_conda python python=3.12
once prefix make_prefix

node scripts/build-dist.cjs --no-types
bash scripts/build-windows-addon.sh
CC=x86_64-w64-mingw32-gcc-posix bash test/windows/prepare.sh

(($# > 0)) || set -- test/windows/*.test.cjs
# Node under Wine cannot write to a Unix pipe.
status=0
WINEPATH="Z:${work//\//\\}\\python" timeout 900 wine "$work/node/node.exe" \
  --test --test-concurrency=2 --test-reporter=spec "$@" </dev/null >"$work/log" 2>&1 || status=$?
cat "$work/log"
exit "$status"
