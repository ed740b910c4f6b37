// What differs between Linux and Windows.
#pragma once

#include <cstdint>
#include <string>

namespace watchgpu::platform {

// Null when there is no driver. The library is never closed: that leaves dangling callbacks in the driver.
void* OpenNvml();

void* FindSymbol(void* library, const char* name);

// Node unloads the addon of an exiting worker, while our thread may still be running its code.
void KeepAddonLoaded();

// Empty when the operating system does not tell.
std::string ProcessName(uint32_t pid);

// Rises when any process has read from our stdin since the previous call. Negative when that cannot be told.
int64_t CountInputReads();

}  // namespace watchgpu::platform
