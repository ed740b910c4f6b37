// All that differs between this machine and a simulated one.
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { messageOf, WatchGpuError } from '../contract/error';
import type { Feed } from '../contract/source';
import { machineFeed } from '../telemetry/machine-feed';
import { warn } from '../telemetry/warn';
import { FolderLedger, noLedger, type Ledger } from './ledger';
import { machineProcesses, simulatedProcesses, type Processes } from './processes';

export interface Machine {
  feed: Feed;
  ledger: Ledger;
  processes: Processes;
  /** Returns what cancels the call. */
  after(ms: number, keepsProcessAlive: boolean, call: () => void): () => void;
  /** Lets the event loop turn. */
  yieldTurn(): Promise<void>;
  /** Throws, unless leases may go on without the ledger. */
  onLedgerFault(cause: unknown): void;
}

export function ledgerFolder(chosen: string | undefined): { folder: string; isDefault: boolean } {
  const folder = chosen ?? process.env.WATCHGPU_LEDGER;
  if (folder) return { folder: resolve(folder), isDefault: false };
  return { folder: join(tmpdir(), `watchgpu-leases-${process.geteuid?.() ?? 'user'}`), isDefault: true };
}

export function thisMachine(folder: string, isDefault: boolean): Machine {
  let hasWarned = false;
  return {
    feed: machineFeed,
    ledger: new FolderLedger(folder, isDefault),
    processes: machineProcesses(),
    after(ms, keepsProcessAlive, call) {
      const timer = setTimeout(call, ms);
      if (!keepsProcessAlive) timer.unref();
      return () => clearTimeout(timer);
    },
    yieldTurn: () => setImmediate(),
    onLedgerFault(cause) {
      const message = `The ledger ${JSON.stringify(folder)} cannot be used (${messageOf(cause)}). Set WATCHGPU_LEDGER to a folder that this user can write to.`;
      if (!isDefault) throw new WatchGpuError('ledger-failed', message, { cause });
      if (!hasWarned) warn(`${message} Until then, leases hold only within this process.`, 'ledger-failed');
      hasWarned = true;
    },
  };
}

export function simulatedMachine(feed: Feed): Machine {
  return {
    feed,
    ledger: noLedger,
    processes: simulatedProcesses,
    after(ms, _keepsProcessAlive, call) {
      const dueAt = feed.now() + ms;
      const onTick = (): void => {
        if (feed.now() < dueAt) return;
        subscription.close();
        call();
      };
      const subscription = feed.subscribe({ intervalMs: ms, onSamples: onTick, onError: onTick });
      return () => subscription.close();
    },
    yieldTurn: () => Promise.resolve(),
    onLedgerFault: () => {},
  };
}
