#include <windows.h>

#include "platform.h"

namespace watchgpu::platform {

// Full paths only: a bare name would also be looked for in the working directory.
void* OpenNvml() {
  for (const wchar_t* pattern :
       {L"%WINDIR%\\System32\\nvml.dll", L"%ProgramFiles%\\NVIDIA Corporation\\NVSMI\\nvml.dll"}) {
    wchar_t path[MAX_PATH];
    const DWORD length = ExpandEnvironmentStringsW(pattern, path, MAX_PATH);
    if (length == 0 || length > MAX_PATH || path[0] == L'%') continue;
    if (HMODULE library = LoadLibraryW(path)) return library;
  }
  return nullptr;
}

void* FindSymbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

void KeepAddonLoaded() {
  HMODULE self;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&KeepAddonLoaded), &self);
}

// NVML's own answer is used instead.
std::string ProcessName(uint32_t) { return {}; }

int64_t CountInputReads() { return -1; }

}  // namespace watchgpu::platform
