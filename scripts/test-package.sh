#!/usr/bin/env bash
# Tests the tarball of pack:all. Unlike scripts/jest.sh, it keeps the certificates that the registry may need.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/arm64-node.sh

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
bash scripts/pack-all.sh "$folder"
WATCHGPU_TEST_TARBALL=$(echo "$folder"/*.tgz) WATCHGPU_TEST_ARM64=$arm64 \
  npx jest --testMatch '**/test/package/*.slow.ts' --testTimeout 300000 "$@"
