#include "script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char* value_of(const char* line, const char* key) {
  char pattern[TEXT];
  snprintf(pattern, sizeof pattern, "\t%s=", key);
  const char* found = strstr(line, pattern);
  return found ? found + strlen(pattern) : NULL;
}

static long long number(const char* line, const char* key, long long otherwise) {
  const char* value = value_of(line, key);
  return value ? strtoll(value, NULL, 10) : otherwise;
}

static void text(const char* line, const char* key, char* into) {
  const char* value = value_of(line, key);
  snprintf(into, TEXT, "%.*s", value ? (int)strcspn(value, "\t\n") : 0, value ? value : "");
}

static void read_device(const char* line, struct device* device) {
  text(line, "uuid", device->uuid);
  text(line, "name", device->name);
  device->total = number(line, "total", 0);
  device->used = number(line, "used", 0);
  device->reserved = number(line, "reserved", 0);
  device->throttle = number(line, "throttle", 0);
  device->utilization = number(line, "utilization", 0);
  device->temperature = number(line, "temperature", 0);
  device->power = number(line, "power", 0);
  device->parent = number(line, "parent", -1);
  device->slot = number(line, "slot", -1);
  device->error = number(line, "error", 0);
  device->open_error = number(line, "openError", 0);
}

static void read_process(const char* line, struct process* process) {
  process->device = number(line, "device", 0);
  process->pid = number(line, "pid", 0);
  process->used = number(line, "used", -1);
  text(line, "list", process->list);
  text(line, "name", process->name);
}

static void read_rule(const char* line, struct rule* rule) {
  text(line, "prefix", rule->prefix);
  rule->error = number(line, "error", 0);
  rule->delay_ms = number(line, "delayMs", 0);
  rule->hang = number(line, "hang", 0);
}

static int is_unchanged(const struct stat* now, const struct stat* seen) {
#ifdef _WIN32
  /* It has no inode there, and its times are whole seconds. */
  (void)now, (void)seen;
  return 0;
#else
  return now->st_ino == seen->st_ino && now->st_size == seen->st_size &&
         !memcmp(&now->st_mtim, &seen->st_mtim, sizeof now->st_mtim);
#endif
}

void refresh_script(struct script* script) {
  static struct stat seen;
  struct stat now;
  static int is_frozen;
  if (is_frozen) return;
  const char* path = getenv("FAKE_NVML_SCRIPT");
  if (!path || stat(path, &now) != 0 || is_unchanged(&now, &seen)) return;
  FILE* file = fopen(path, "r" UNINHERITED);
  if (!file) return;
  seen = now;
  is_frozen = getenv("FAKE_NVML_FROZEN") != NULL;

  script->device_count = script->process_count = script->rule_count = 0;
  for (char line[1024]; fgets(line, sizeof line, file);) {
    if (!strncmp(line, "device\t", 7) && script->device_count < MOST_DEVICES) {
      read_device(line, &script->devices[script->device_count++]);
    } else if (!strncmp(line, "process\t", 8) && script->process_count < MOST_PROCESSES) {
      read_process(line, &script->processes[script->process_count++]);
    } else if (!strncmp(line, "rule\t", 5) && script->rule_count < MOST_RULES) {
      read_rule(line, &script->rules[script->rule_count++]);
    } else {
      abort();
    }
  }
  fclose(file);
}
