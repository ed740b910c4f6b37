#!/usr/bin/env bash
# Builds the fake driver with MinGW's compiler, which CC names, and copies the built package to a path with spaces.
set -euo pipefail
cd "$(dirname "$0")/../.."

fake=.build/windows/fake
mkdir -p "$fake/System32" "$fake/bin"
compile=("${CC:-gcc}" -Wall -Wextra -Werror -static -s)
"${compile[@]}" -shared -pthread -DDRIVER=58082 -o "$fake/System32/nvml.dll" test/fake-nvml/{nvml,script}.c
"${compile[@]}" -o "$fake/bin/nvidia-smi.exe" test/fake-nvml/smi-launcher.c

package='.build/windows/Program Files (x86)/watchgpu'
rm -rf "$package"
mkdir -p "$package/prebuilds"
cp -r package.json dist python "$package"
cp -r prebuilds/win32-x64 "$package/prebuilds"
