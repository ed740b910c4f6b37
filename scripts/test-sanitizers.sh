#!/usr/bin/env bash
# Runs the addon's tests again, with the addon and the fake library built under each sanitizer.
set -euo pipefail
cd "$(dirname "$0")/.."

run() {
  local name=$1 sanitizers=$2
  echo "== $sanitizers"
  npx cmake-js build --parallel "$(nproc)" --out ".build/$name" --log-level error "--CDSANITIZE=$sanitizers"
  # Node itself is not instrumented, so the runtime has to be loaded ahead of it.
  WATCHGPU_TEST_BUILD=".build/$name" WATCHGPU_TEST_PRELOAD=$(c++ "-print-file-name=lib$name.so") \
    bash scripts/jest.sh test/native
}

run asan address,undefined
run tsan thread
