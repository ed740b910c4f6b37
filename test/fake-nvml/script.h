/* The state of the fake driver, read from the file that FAKE_NVML_SCRIPT names. README.md gives the format. */
#pragma once

/* The letter of fopen's mode that keeps a file from child processes. */
#ifdef _WIN32
#define UNINHERITED "N"
#else
#define UNINHERITED "e"
#endif

enum { MOST_DEVICES = 64, MOST_PROCESSES = 4096, MOST_RULES = 32, TEXT = 96 };

struct device {
  char uuid[TEXT], name[TEXT];
  unsigned long long total, used, reserved, throttle;
  long long utilization, temperature, power;
  /* For a MIG instance, its GPU's place among the devices and its slot; otherwise -1. */
  long long parent, slot;
  /* What every call, or only the one that opens the device, returns. */
  long long error, open_error;
};

struct process {
  long long device, pid;
  unsigned long long used;
  char list[TEXT], name[TEXT];
};

struct rule {
  /* The start of a function's name. */
  char prefix[TEXT];
  long long error, delay_ms, hang;
};

struct script {
  int device_count, process_count, rule_count;
  struct device devices[MOST_DEVICES];
  struct process processes[MOST_PROCESSES];
  struct rule rules[MOST_RULES];
};

/* Reads the file again if it has changed. */
void refresh_script(struct script* script);
