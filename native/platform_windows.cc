#include <windows.h>

#include <algorithm>
#include <cstddef>
#include <memory>

#include "platform.h"

namespace watchgpu::platform {
namespace {

constexpr int kProcessBasicInformation = 0;
constexpr int kSystemProcessInformation = 5;
constexpr LONG kInfoLengthMismatch = static_cast<LONG>(0xC0000004);
constexpr size_t kFirstTableBytes = 1 << 20;
constexpr size_t kLargestTableBytes = 1 << 28;
constexpr size_t kMostJobMembers = 4096;
constexpr int64_t kUnixEpochTicks = 116444736000000000;

// The SDK's winternl.h calls most of the fields of these two reserved.
struct BasicInformation {
  LONG exit_status;
  ULONG_PTR environment_block, affinity;
  LONG priority;
  ULONG_PTR pid, parent;
};

struct TableEntry {
  ULONG next_offset, threads;
  uint64_t private_working_set;
  ULONG hard_faults, most_threads;
  int64_t cycles, created, user_time, kernel_time;
  ULONG_PTR name[2];
  LONG priority;
  ULONG_PTR pid, parent;
  ULONG handles, session;
  SIZE_T key, peak_virtual_size, virtual_size;
  ULONG page_faults;
  SIZE_T peak_working_set, working_set, pool_quotas[4], committed;
};

template <typename Function>
Function* NtCall(const char* name) {
  return reinterpret_cast<Function*>(FindSymbol(GetModuleHandleW(L"ntdll.dll"), name));
}

// Microseconds since 1970 fit a JavaScript number, and Windows' own ticks do not.
int64_t StartFrom(int64_t ticks) { return (ticks - kUnixEpochTicks) / 10; }

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

Handle Open(uint32_t pid, DWORD rights) {
  return Handle(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE | rights, FALSE, pid));
}

std::optional<Process> Describe(const Handle& handle) {
  static const auto query = NtCall<LONG WINAPI(HANDLE, int, void*, ULONG, ULONG*)>("NtQueryInformationProcess");
  BasicInformation basics{};
  FILETIME created{}, unused{};
  if (!handle || query(handle.get(), kProcessBasicInformation, &basics, sizeof basics, nullptr) < 0 ||
      !GetProcessTimes(handle.get(), &created, &unused, &unused, &unused)) {
    return std::nullopt;
  }
  return Process{static_cast<uint32_t>(basics.pid), static_cast<uint32_t>(basics.parent),
                 StartFrom(static_cast<int64_t>(created.dwHighDateTime) << 32 | created.dwLowDateTime),
                 WaitForSingleObject(handle.get(), 0) == WAIT_OBJECT_0, std::nullopt};
}

// A PID is not given out again while a handle is open, so what is checked here is what is acted on.
Handle OpenExactly(uint32_t pid, int64_t start, DWORD rights) {
  Handle handle = Open(pid, rights);
  const std::optional<Process> process = Describe(handle);
  if (!process || process->start != start) handle.reset();
  return handle;
}

// Not what is committed, which on Windows also counts GPU memory. Wine leaves the private working set at 0.
uint64_t PrivateBytes(const TableEntry& entry) {
  if (entry.private_working_set > 0) return entry.private_working_set;
  return std::min<uint64_t>(entry.working_set, entry.committed);
}

}  // namespace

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

std::optional<Process> ReadProcess(uint32_t pid) { return Describe(Open(pid, 0)); }

// Toolhelp is built on this call, but drops the start times and the memory.
std::vector<Process> ListProcesses() {
  static const auto query = NtCall<LONG WINAPI(int, void*, ULONG, ULONG*)>("NtQuerySystemInformation");
  std::unique_ptr<std::byte[]> table;
  LONG status = kInfoLengthMismatch;
  for (size_t size = kFirstTableBytes; status == kInfoLengthMismatch && size <= kLargestTableBytes; size *= 4) {
    table.reset(new std::byte[size]);
    status = query(kSystemProcessInformation, table.get(), static_cast<ULONG>(size), nullptr);
  }
  std::vector<Process> processes;
  if (status < 0) return processes;
  for (const std::byte* at = table.get();;) {
    const auto& entry = *reinterpret_cast<const TableEntry*>(at);
    processes.push_back({static_cast<uint32_t>(entry.pid), static_cast<uint32_t>(entry.parent),
                         StartFrom(entry.created), entry.threads == 0, PrivateBytes(entry)});
    if (entry.next_offset == 0) return processes;
    at += entry.next_offset;
  }
}

void EndProcess(uint32_t pid, int64_t start) {
  if (const Handle process = OpenExactly(pid, start, PROCESS_TERMINATE)) TerminateProcess(process.get(), 1);
}

// Without BREAKAWAY_OK, a program that asks for a child outside its job would fail to start it.
JobObject::JobObject() : handle_(CreateJobObjectW(nullptr, nullptr)) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
  if (handle_ && !SetInformationJobObject(handle_, JobObjectExtendedLimitInformation, &limits, sizeof limits)) Close();
}

void JobObject::Add(uint32_t pid, int64_t start) {
  const Handle process = OpenExactly(pid, start, PROCESS_SET_QUOTA | PROCESS_TERMINATE);
  if (handle_ && process) AssignProcessToJobObject(handle_, process.get());
}

std::vector<Process> JobObject::Members() const {
  std::vector<Process> members;
  // A null handle would stand for the job that we are in ourselves.
  if (!handle_) return members;
  std::vector<ULONG_PTR> buffer(2 + kMostJobMembers);
  auto* list = reinterpret_cast<JOBOBJECT_BASIC_PROCESS_ID_LIST*>(buffer.data());
  QueryInformationJobObject(handle_, JobObjectBasicProcessIdList, list,
                            static_cast<DWORD>(buffer.size() * sizeof(ULONG_PTR)), nullptr);
  const ULONG_PTR* pids = buffer.data() + offsetof(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / sizeof(ULONG_PTR);
  for (DWORD i = 0; i < list->NumberOfProcessIdsInList; i++) {
    const Handle handle = Open(static_cast<uint32_t>(pids[i]), PROCESS_QUERY_INFORMATION);
    const std::optional<Process> process = Describe(handle);
    // The PID may have gone to a stranger since it was listed.
    BOOL is_member = FALSE;
    if (process && IsProcessInJob(handle.get(), handle_, &is_member) && is_member) members.push_back(*process);
  }
  return members;
}

void JobObject::Close() {
  if (handle_) CloseHandle(handle_);
  handle_ = nullptr;
}

}  // namespace watchgpu::platform
