#!/usr/bin/env bash
# Checks the C, C++, Python and shell files, and the workflow.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/conda-tools.sh

"$tools/bin/actionlint" -shellcheck "$tools/bin/shellcheck"
git ls-files -z '*.sh' .ci/run | xargs -0 "$tools/bin/shellcheck" --shell bash --external-sources --severity warning
git ls-files -z '*.c' '*.cc' '*.h' | xargs -0 "$tools/bin/clang-format" --dry-run --Werror
"$tools/bin/ruff" check bench examples python test
"$tools/bin/ruff" format --check bench examples python test
"$tools/bin/mypy" --strict --ignore-missing-imports bench
# Without torch installed, its base classes and decorators are Any.
for folder in examples python/probe python/watchgpu_confine test/dry-run/confinement python/watchgpu_trace python/watchgpu_dry test/estimate/tracing test/gpu; do
  "$tools/bin/mypy" --strict --ignore-missing-imports --allow-subclassing-any --allow-untyped-decorators "$folder"
done
