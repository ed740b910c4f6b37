import { abortedError, driverError } from '../contract/driver-errors';
import type { WatchGpuError } from '../contract/error';
import type { GpuProcess, GpuSample } from '../contract/sample';
import {
  GPU_FIELDS,
  parseGpuRow,
  parseProcessRow,
  PROCESS_FIELDS,
  rejectedField,
  type GpuField,
} from '../formats/smi-query';
import { withCheckedName } from './process-names';
import { runSmi } from './smi-process';
import { STALL_CHECK_MS, STALL_MS } from './stall';

export type ProcessesByDevice = Map<string, GpuProcess[]>;

interface GpuListener {
  onSample(sample: GpuSample): void;
  onExit(error: WatchGpuError | null): void;
}

/** Returns what ends the query. A field that this nvidia-smi does not know is dropped. */
export function queryGpus(extraArgs: string[], listener: GpuListener): () => void {
  let kill: () => void;
  const start = (fields: readonly GpuField[]): void => {
    kill = runSmi([`--query-gpu=${fields.join(',')}`, ...extraArgs], {
      onLine(line) {
        const sample = parseGpuRow(line, fields, Date.now());
        if (sample) listener.onSample(sample);
      },
      onExit(error, output) {
        const accepted = fields.filter((field) => field !== rejectedField(output));
        if (accepted.length < fields.length) start(accepted);
        else listener.onExit(error);
      },
    });
  };
  start(GPU_FIELDS);
  return () => kill();
}

/** A failure costs the process list only. */
export function queryProcesses(onDone: (processes: ProcessesByDevice) => void): () => void {
  const processes: ProcessesByDevice = new Map();
  return runSmi([`--query-compute-apps=${PROCESS_FIELDS.join(',')}`], {
    onLine(line) {
      const row = parseProcessRow(line);
      if (row === null) return;
      if (!processes.has(row.deviceId)) processes.set(row.deviceId, []);
      processes.get(row.deviceId)!.push(withCheckedName(row.process));
    },
    onExit: () => onDone(processes),
  });
}

export function withProcesses(samples: GpuSample[], processes: ProcessesByDevice): GpuSample[] {
  return samples.map((sample) => ({ ...sample, processes: structuredClone(processes.get(sample.id) ?? []) }));
}

export function readThroughSmi(signal?: AbortSignal): Promise<GpuSample[]> {
  return new Promise((resolve, reject) => {
    const samples: GpuSample[] = [];
    const finish = (error: WatchGpuError | null, processes: ProcessesByDevice = new Map()): void => {
      kill();
      clearTimeout(watchdog);
      signal?.removeEventListener('abort', abort);
      if (error) reject(error);
      else resolve(withProcesses(samples, processes));
    };
    const abort = (): void => finish(abortedError(signal!));
    const watchdog = setTimeout(
      () => finish(samples.length > 0 ? null : driverError('driver-stalled')),
      STALL_MS + STALL_CHECK_MS,
    );
    let kill = queryGpus([], {
      onSample: (sample) => samples.push(sample),
      onExit(error) {
        // One lost GPU makes nvidia-smi fail, though it has printed the others.
        if (samples.length === 0) finish(error ?? driverError('no-gpu'));
        else kill = queryProcesses((processes) => finish(null, processes));
      },
    });
    signal?.addEventListener('abort', abort);
  });
}
