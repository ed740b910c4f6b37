// Makes the signals that `watchgpu run` gets do to its job what they would do to the bare command.
import { closeSync, openSync } from 'node:fs';
import { isatty } from 'node:tty';
import type { Child } from '../process/child';
import { STOPPING } from '../process/host-signals';
import type { Steering } from '../run/run-job';
import { readKernelFile } from '../telemetry/proc-files';
import { readStat } from '../telemetry/process-stat';

/** Schedulers send these to ask for a checkpoint, or to say that time is short. */
const PASSED_ON: readonly NodeJS.Signals[] = ['SIGUSR1', 'SIGUSR2', 'SIGALRM', 'SIGURG', 'SIGXCPU'];

export class JobSignals implements Steering {
  #child: Child | undefined;

  readonly ignored: readonly NodeJS.Signals[] = isProofAgainstHangUp() ? ['SIGHUP'] : [];
  /** The first signal that stopped the run. */
  received: NodeJS.Signals | undefined;

  constructor() {
    // With a listener here, the library leaves it to us how this process ends.
    for (const name of STOPPING) process.on(name, this.ignored.includes(name) ? () => {} : this.#note);
    if (process.platform === 'win32') return;
    for (const name of PASSED_ON) process.on(name, () => this.#child?.signal(name));
    process.once('SIGTSTP', this.#suspend);
  }

  onSpawn(child: Child): void {
    this.#child = child;
  }

  /** The signals that stop a run end this process again. */
  release(): void {
    for (const name of STOPPING) process.off(name, this.#note);
  }

  readonly #note = (name: NodeJS.Signals): void => void (this.received ??= name);

  readonly #suspend = (): void => {
    this.#child?.signalAll('SIGSTOP');
    // The call returns once we are continued. The kernel drops a terminal's SIGTSTP where no shell could do that.
    process.kill(process.pid, hasTerminal() ? 'SIGTSTP' : 'SIGSTOP');
    process.once('SIGTSTP', this.#suspend);
    this.#child?.signalAll('SIGCONT');
  };
}

/** Node forgets that it was started with SIGHUP ignored, so that has to be told from what `nohup` leaves behind. */
function isProofAgainstHangUp(): boolean {
  if (process.platform === 'win32') return false;
  // The `nohup` of macOS leaves stdin as it is.
  const redirected = process.platform === 'linux' ? [0, 1, 2] : [1, 2];
  return !redirected.some((fd) => isatty(fd)) || doesScriptIgnoreHangUp();
}

/** As after `trap '' HUP`. A parent in another process group is an interactive shell or a terminal's own program. */
function doesScriptIgnoreHangUp(): boolean {
  if (readStat(process.ppid)?.group !== readStat(process.pid)?.group) return false;
  // SIGHUP is the lowest bit.
  return /^SigIgn:.*[13579bdf]$/m.test(readKernelFile(`/proc/${process.ppid}/status`));
}

function hasTerminal(): boolean {
  try {
    closeSync(openSync('/dev/tty', 'r'));
    return true;
  } catch {
    return false;
  }
}
