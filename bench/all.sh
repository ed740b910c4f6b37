#!/usr/bin/env bash
# Runs every benchmark that has a target, also after one has fallen short.
set -uo pipefail
cd "$(dirname "$0")/.."
source scripts/torch-python.sh

status=0
for name in overhead estimate diagnose run fleet torch probe; do
  echo "== $name"
  node "bench/$name.cjs" || status=1
done
exit $status
