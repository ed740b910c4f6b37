/* nvidia-smi.exe, for Windows: runs the command line in FAKE_SMI_COMMAND with its own arguments added. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

int main(int count, char** words) {
  char line[8192];
  int length = snprintf(line, sizeof line, "%s", getenv("FAKE_SMI_COMMAND"));
  for (int i = 1; i < count && length < (int)sizeof line; i++) {
    length += snprintf(line + length, sizeof line - length, " %s", words[i]);
  }

  /* So that killing this process ends its child. */
  HANDLE job = CreateJobObjectA(NULL, NULL);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                     JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
  SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
  AssignProcessToJobObject(job, GetCurrentProcess());

  STARTUPINFOA startup;
  PROCESS_INFORMATION child;
  DWORD code = 1;
  GetStartupInfoA(&startup);
  startup.cbReserved2 = 0;
  if (CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) {
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
  }
  return code;
}
