#include <dlfcn.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "platform.h"

// A prebuilt addon has to load on glibc 2.28, but glibc 2.34 gave these calls new default versions.
#if defined(__GLIBC__) && defined(__x86_64__)
__asm__(".symver dlopen,dlopen@GLIBC_2.2.5");
__asm__(".symver dlsym,dlsym@GLIBC_2.2.5");
#elif defined(__GLIBC__) && defined(__aarch64__)
__asm__(".symver dlopen,dlopen@GLIBC_2.17");
__asm__(".symver dlsym,dlsym@GLIBC_2.17");
#endif

// Likewise, GCC 11's std::allocator refers to this helper, which the libstdc++ of those systems lacks.
#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 11
void std::__throw_bad_array_new_length() { std::abort(); }
#endif

namespace watchgpu::platform {

void* OpenNvml() {
  for (const char* name : {"libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_LOCAL)) return library;
  }
  return nullptr;
}

void* FindSymbol(void* library, const char* name) { return dlsym(library, name); }

// The linker's `-z nodelete` does this.
void KeepAddonLoaded() {}

// Reads `comm`, because reading `cmdline` blocks on a process that is stuck in the driver.
std::string ProcessName(uint32_t pid) {
  std::FILE* file = std::fopen(("/proc/" + std::to_string(pid) + "/comm").c_str(), "re");
  if (file == nullptr) return {};
  char name[64];
  const size_t length = std::fread(name, 1, sizeof name, file);
  std::fclose(file);
  return std::string(name, length > 0 ? length - 1 : 0);
}

// Node's own file watcher does not ask for reads. The descriptor is never closed, since that blocks for milliseconds.
int64_t CountInputReads() {
  static const int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  static std::atomic<int64_t> count{0};
  if (inotify_add_watch(events, "/proc/self/fd/0", IN_ACCESS) < 0) return -1;
  // The kernel merges like events, so the queue stays short.
  inotify_event event;
  while (read(events, &event, sizeof event) > 0) ++count;
  return count;
}

}  // namespace watchgpu::platform
