#!/usr/bin/env bash
# Runs every benchmark that has a target, also after one has fallen short.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
source scripts/torch-python.sh
# Reading extra certificates would slow the start of every Node process.
unset NODE_EXTRA_CA_CERTS

status=0
for name in overhead estimate diagnose run event-loop fleet torch dry-run probe; do
  echo "== $name"
  node "bench/$name.cjs" || status=1
done
exit $status
