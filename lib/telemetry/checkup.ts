import { WatchGpuError, type ErrorCode } from '../contract/error';
import type { GpuSample, SourceKind } from '../contract/sample';
import { readThroughAddon } from './addon-feed';
import { loadAddon } from './addon-loader';
import { toSample } from './addon-reading';
import { compileCommand } from './compiling';
import { readThroughSmi } from './smi-queries';

export interface Checkup {
  node: string;
  platform: string;
  source: SourceKind;
  /** Why the addon did not load. */
  addonProblem: string | null;
  /** What compiles it, where it did not load and could be compiled. */
  compileCommand: string | null;
  driverVersion: string | null;
  error: { code: ErrorCode; message: string } | null;
  gpus: GpuSample[];
}

/** How far this machine gets on the way to a reading. */
export async function checkMachine(): Promise<Checkup> {
  const loaded = loadAddon();
  const { addon, problem } = loaded;
  const checkup: Checkup = {
    node: process.version,
    platform: `${process.platform}-${process.arch}`,
    source: addon ? 'nvml' : 'nvidia-smi',
    addonProblem: problem,
    compileCommand: loaded.addon === null && loaded.folder !== null ? compileCommand(loaded.folder) : null,
    driverVersion: null,
    error: null,
    gpus: [],
  };
  try {
    if (!addon) return { ...checkup, gpus: await readThroughSmi() };
    const { driverVersion, devices } = await readThroughAddon(addon);
    return { ...checkup, driverVersion: driverVersion || null, gpus: devices.map(toSample) };
  } catch (error) {
    if (!(error instanceof WatchGpuError)) throw error;
    return { ...checkup, error: error.toJSON() };
  }
}
