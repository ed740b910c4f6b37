/* A libnvidia-ml.so.1 that exports what the driver DRIVER (535.54 is 53554) exports.
 * It shares no declaration with the addon, so that a mistake in one shows up against the other. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "script.h"

#ifdef _WIN32
#define API __declspec(dllexport) int
#define THREAD_ID ((long)pthread_self())
#else
#include <sys/syscall.h>
#define API __attribute__((visibility("default"))) int
#define THREAD_ID syscall(SYS_gettid)
#endif

#define HAS_WIDE_V3 (DRIVER >= 53543 && DRIVER <= 53586)

enum { SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND = 6, INSUFFICIENT_SIZE };
enum { VERSION_MISMATCH = 25, MIG_SLOTS = 7 };

static struct script script;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static atomic_int waiting_calls, unloading;

/* The real library frees its state at exit, and a call that is still running then crashes. */
__attribute__((destructor)) static void unload(void) {
  unloading = 1;
  if (waiting_calls > 0) usleep(300000);
}

static void log_call(const char* name) {
  const char* path = getenv("FAKE_NVML_CALLS");
  FILE* file = path ? fopen(path, "a" UNINHERITED) : NULL;
  if (!file) return;
  fprintf(file, "%s %ld\n", name, THREAD_ID);
  fclose(file);
}

static struct rule rule_for(const char* name) {
  refresh_script(&script);
  for (int i = 0; i < script.rule_count; i++) {
    if (!strncmp(name, script.rules[i].prefix, strlen(script.rules[i].prefix))) return script.rules[i];
  }
  return (struct rule){.error = SUCCESS};
}

static void wait_ms(long long ms) {
  pthread_mutex_unlock(&lock);
  waiting_calls++;
  usleep(1000 * ms);
  waiting_calls--;
  pthread_mutex_lock(&lock);
}

static int enter(const char* name) {
  pthread_mutex_lock(&lock);
  log_call(name);
  while (rule_for(name).hang) wait_ms(20);
  const struct rule rule = rule_for(name);
  if (rule.delay_ms) wait_ms(rule.delay_ms);
  if (unloading) abort();
  return rule.error ? rule.error : users > 0 || !strncmp(name, "nvmlInit", 8) ? SUCCESS : UNINITIALIZED;
}

static int leave(int status) {
  pthread_mutex_unlock(&lock);
  return status;
}

static int check(const struct device* device) {
  if (device < script.devices || device >= script.devices + script.device_count) abort();
  return device->error;
}

#define ENTER()                        \
  const int entered = enter(__func__); \
  if (entered != SUCCESS) return leave(entered)

#define ENTER_DEVICE() \
  ENTER();             \
  if (check(device) != SUCCESS) return leave(device->error)

static struct device* instance(const struct device* gpu, long long slot) {
  for (struct device* each = script.devices; each < script.devices + script.device_count; each++) {
    if (each->parent == gpu - script.devices && (slot < 0 || each->slot == slot)) return each;
  }
  return NULL;
}

static int give_text(const char* value, char* into, unsigned size) {
  if (!*value) return NOT_SUPPORTED;
  return (unsigned)snprintf(into, size, "%s", value) < size ? SUCCESS : INSUFFICIENT_SIZE;
}

static int give_number(long long value, unsigned* into) {
  if (value < 0) return NOT_SUPPORTED;
  *into = value;
  return SUCCESS;
}

API nvmlInit_v2(void) {
  ENTER();
  users++;
  return leave(SUCCESS);
}

API nvmlInitWithFlags(unsigned flags) { return flags == 0 ? nvmlInit_v2() : INVALID_ARGUMENT; }

API nvmlShutdown(void) {
  ENTER();
  if (waiting_calls > 0) abort();
  users--;
  return leave(SUCCESS);
}

API nvmlSystemGetDriverVersion(char* version, unsigned size) {
  ENTER();
  snprintf(version, size, "%d.%02d", DRIVER / 100, DRIVER % 100);
  return leave(SUCCESS);
}

API nvmlSystemGetProcessName(unsigned pid, char* name, unsigned size) {
  ENTER();
  for (int i = 0; i < script.process_count; i++) {
    if (script.processes[i].pid == pid) return leave(give_text(script.processes[i].name, name, size));
  }
  return leave(NOT_FOUND);
}

static unsigned gpu_count(void) {
  int count = 0;
  while (count < script.device_count && script.devices[count].parent < 0) count++;
  return count;
}

API nvmlDeviceGetCount_v2(unsigned* count) {
  ENTER();
  return leave(give_number(gpu_count(), count));
}

API nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device** device) {
  ENTER();
  if (index >= gpu_count()) return leave(INVALID_ARGUMENT);
  const int status = script.devices[index].open_error ? script.devices[index].open_error : script.devices[index].error;
  *device = status == SUCCESS ? &script.devices[index] : (struct device*)1;
  return leave(status);
}

API nvmlDeviceGetIndex(struct device* device, unsigned* index) {
  ENTER_DEVICE();
  return leave(give_number(device - script.devices, index));
}

API nvmlDeviceGetUUID(struct device* device, char* uuid, unsigned size) {
  ENTER_DEVICE();
  return leave(give_text(device->uuid, uuid, size));
}

API nvmlDeviceGetName(struct device* device, char* name, unsigned size) {
  ENTER_DEVICE();
  return leave(give_text(device->name, name, size));
}

API nvmlDeviceGetMemoryInfo(struct device* device, uint64_t memory[3]) {
  ENTER_DEVICE();
  if (instance(device, -1)) return leave(NO_PERMISSION);
  memory[0] = device->total;
  memory[1] = device->total - device->reserved - device->used;
  memory[2] = device->used + device->reserved;
  return leave(SUCCESS);
}

API nvmlDeviceGetUtilizationRates(struct device* device, unsigned rates[2]) {
  ENTER_DEVICE();
  rates[1] = 0;
  return leave(give_number(device->parent >= 0 || instance(device, -1) ? -1 : device->utilization, rates));
}

API nvmlDeviceGetTemperature(struct device* device, int sensor, unsigned* temperature) {
  ENTER_DEVICE();
  return leave(sensor == 0 ? give_number(device->temperature, temperature) : INVALID_ARGUMENT);
}

API nvmlDeviceGetPowerUsage(struct device* device, unsigned* milliwatts) {
  ENTER_DEVICE();
  return leave(give_number(device->power, milliwatts));
}

#define THROTTLE_REASONS(name)                         \
  API name(struct device* device, uint64_t* reasons) { \
    ENTER_DEVICE();                                    \
    *reasons = device->throttle;                       \
    return leave(SUCCESS);                             \
  }

static int give_processes(const struct device* device, const char* list, size_t stride, unsigned* count,
                          char* entries) {
  const unsigned room = *count;
  *count = 0;
  for (const struct process* each = script.processes; each < script.processes + script.process_count; each++) {
    if (each->device != device - script.devices || strcmp(each->list, list) || (*count)++ >= room) continue;
    char* entry = entries + (*count - 1) * stride;
    const uint32_t pid = each->pid;
    memset(entry, 0xFF, stride);
    memcpy(entry, &pid, 4);
    memcpy(entry + 8, &each->used, 8);
  }
  return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

#define PROCESS_LIST(name, list, stride)                                \
  API name(struct device* device, unsigned* count, char* entries) {     \
    ENTER_DEVICE();                                                     \
    return leave(give_processes(device, list, stride, count, entries)); \
  }

#define UNSUPPORTED(name) \
  API name(void) { return NOT_SUPPORTED; }

THROTTLE_REASONS(nvmlDeviceGetCurrentClocksThrottleReasons)
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses, "compute", 16)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses, "graphics", 16)

/* gpustat asks for these. */
UNSUPPORTED(nvmlDeviceGetFanSpeed)
UNSUPPORTED(nvmlDeviceGetEncoderUtilization)
UNSUPPORTED(nvmlDeviceGetDecoderUtilization)
UNSUPPORTED(nvmlDeviceGetEnforcedPowerLimit)

#if DRIVER >= 45000
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v2, "compute", 24)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, "graphics", 24)

API nvmlDeviceGetMigMode(struct device* device, unsigned* current, unsigned* pending) {
  ENTER_DEVICE();
  *current = *pending = 1;
  return leave(instance(device, -1) ? SUCCESS : NOT_SUPPORTED);
}

API nvmlDeviceGetMaxMigDeviceCount(struct device* device, unsigned* count) {
  ENTER_DEVICE();
  return leave(give_number(MIG_SLOTS, count));
}

API nvmlDeviceGetMigDeviceHandleByIndex(struct device* device, unsigned slot, struct device** found) {
  ENTER_DEVICE();
  *found = instance(device, slot);
  return leave(*found ? SUCCESS : NOT_FOUND);
}
#endif

#if DRIVER >= 47000
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses, "mps", 16)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, "mps", 24)
#endif

#if DRIVER >= 51000
API nvmlDeviceGetMemoryInfo_v2(struct device* device, uint64_t memory[5]) {
  ENTER_DEVICE();
  if ((uint32_t)memory[0] != 0x02000028) return leave(VERSION_MISMATCH);
  if (instance(device, -1)) return leave(NO_PERMISSION);
  memory[1] = device->total;
  memory[2] = device->reserved;
  memory[3] = device->total - device->reserved - device->used;
  memory[4] = device->used;
  return leave(SUCCESS);
}
#endif

#if DRIVER >= 51000 && DRIVER != 53598
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v3, "compute", HAS_WIDE_V3 ? 32 : 24)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, "graphics", HAS_WIDE_V3 ? 32 : 24)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, "mps", HAS_WIDE_V3 ? 32 : 24)
#endif

#if DRIVER >= 53500
THROTTLE_REASONS(nvmlDeviceGetCurrentClocksEventReasons)
UNSUPPORTED(nvmlDeviceGetConfComputeMemSizeInfo)
#endif

#if DRIVER > 53598
UNSUPPORTED(nvmlDeviceGetRunningProcessDetailList)
#endif

#if DRIVER >= 56500
API nvmlDeviceGetTemperatureV(struct device* device, unsigned temperature[3]) {
  ENTER_DEVICE();
  if (temperature[0] != 0x0100000C || temperature[1] != 0) return leave(VERSION_MISMATCH);
  return leave(give_number(device->temperature, &temperature[2]));
}
#endif
