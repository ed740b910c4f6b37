#!/usr/bin/env bash
# Cross-compiles the addon for Windows into prebuilds/ with MinGW, when its sources have changed.
set -euo pipefail
cd "$(dirname "$0")/.."

prebuild=prebuilds/win32-x64/watchgpu.node
objects=.build/windows/addon
compiler=x86_64-w64-mingw32-g++-posix

if [ -e "$prebuild" ] && [ -z "$(find native scripts/build-windows-addon.sh package-lock.json -newer "$prebuild")" ]; then
  exit
fi
if ! command -v "$compiler" >/dev/null; then
  echo "The addon for Windows needs $compiler: apt-get install g++-mingw-w64-x86-64-posix" >&2
  exit 1
fi

rm -rf "$objects"
mkdir -p "$objects" "$(dirname "$prebuild")"
find native -name '*.cc' ! -name '*_linux.cc' -printf '%f\n' | xargs -P "$(nproc)" -I {} \
  "$compiler" -c native/{} -o "$objects/{}.o" -std=c++17 -O2 -Wall -Wextra -Werror \
  -isystem node_modules/node-api-headers/include -isystem node_modules/node-addon-api \
  -DBUILDING_NODE_EXTENSION -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS -DNODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS -DNOMINMAX

# An import library would name node.exe, and Electron's program has another name. So the pointers through which the
# addon calls Node-API are defined here, and filled from whichever program loads it.
{
  echo '#include <windows.h>'
  echo 'extern "C" {'
  x86_64-w64-mingw32-nm --undefined-only "$objects"/*.o | grep -oP '__imp_\K(napi|node_api)_\w+' | sort -u |
    sed 's/.*/FARPROC __imp_& = GetProcAddress(GetModuleHandleW(nullptr), "&");/'
  echo '}'
} >"$objects/host_imports.cc"

"$compiler" -shared -static -s -Wl,--no-insert-timestamp -o "$objects/watchgpu.node" "$objects"/host_imports.cc "$objects"/*.o
mv "$objects/watchgpu.node" "$prebuild"
