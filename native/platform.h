// What differs between Linux and Windows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

#ifdef _WIN32
// What Linux has /proc and process groups for. types/addon.d.ts describes each call.

struct Process {
  uint32_t pid;
  uint32_t parent;
  int64_t start;
  bool has_ended;
  std::optional<uint64_t> private_bytes;
};

std::optional<Process> ReadProcess(uint32_t pid);

// Empty when the system does not answer.
std::vector<Process> ListProcesses();

void EndProcess(uint32_t pid, int64_t start);

class JobObject {
 public:
  JobObject();
  ~JobObject() { Close(); }
  JobObject(const JobObject&) = delete;
  JobObject& operator=(const JobObject&) = delete;

  void Add(uint32_t pid, int64_t start);
  std::vector<Process> Members() const;
  void Close();

 private:
  void* handle_;
};
#endif

}  // namespace watchgpu::platform
