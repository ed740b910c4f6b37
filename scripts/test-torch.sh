#!/usr/bin/env bash
# Runs the tests that need real PyTorch.
set -euo pipefail
cd "$(dirname "$0")/.."

source scripts/torch-python.sh

# Jobs run side by side, where PyTorch's idle threads would spin.
export OMP_NUM_THREADS=1
bash scripts/jest.sh --maxWorkers 100% --testMatch '**/test/torch/*.torch.ts' --testTimeout 300000 "$@"
