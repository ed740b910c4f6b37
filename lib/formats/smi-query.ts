// Rows of `nvidia-smi --query-gpu` and `--query-compute-apps` with `--format=csv,noheader,nounits`.
// nvidia-smi never quotes, so the one field that may hold a comma is asked for last.
import { driverError, nvmlError } from '../contract/driver-errors';
import { blankSample, type GpuProcess, type GpuSample } from '../contract/sample';
import { MiB } from '../contract/units';
import { throttleReasons } from './throttle';

export const GPU_FIELDS = [
  'index',
  'uuid',
  'memory.total',
  'memory.used',
  'memory.free',
  'utilization.gpu',
  'temperature.gpu',
  'power.draw',
  'clocks_throttle_reasons.active',
  'mig.mode.current',
  'name',
] as const;
export type GpuField = (typeof GPU_FIELDS)[number];

export const PROCESS_FIELDS = ['gpu_uuid', 'pid', 'used_memory', 'process_name'] as const;

export function parseGpuRow(line: string, fields: readonly GpuField[], time: number): GpuSample | null {
  const row = splitRow(line, fields);
  const index = toNumber(row?.index);
  if (row === null || index === null) return null;
  const usedBytes = toBytes(row['memory.used']);
  return {
    ...blankSample('nvidia-smi', time, index, toText(row.uuid) ?? undefined),
    name: toText(row.name),
    totalBytes: toBytes(row['memory.total']),
    usedBytes,
    // No job can have more than one instance of a split GPU, and these queries do not list them.
    freeBytes: row['mig.mode.current'] === 'Enabled' ? null : toBytes(row['memory.free']),
    peakUsedBytes: usedBytes,
    utilizationPercent: toNumber(row['utilization.gpu']),
    temperatureC: toNumber(row['temperature.gpu']),
    powerWatts: toNumber(row['power.draw']),
    throttleReasons: throttleReasons(toNumber(row['clocks_throttle_reasons.active'])),
    error: cellError(row['memory.used'] ?? ''),
  };
}

export function parseProcessRow(line: string): { deviceId: string; process: GpuProcess } | null {
  const row = splitRow(line, PROCESS_FIELDS);
  const pid = toNumber(row?.pid);
  if (row?.gpu_uuid === undefined || pid === null) return null;
  const process: GpuProcess = {
    pid,
    name: toText(row.process_name),
    kind: 'compute',
    usedBytes: toBytes(row.used_memory),
  };
  return { deviceId: row.gpu_uuid, process };
}

/** The field that an older nvidia-smi says it does not know. */
export function rejectedField(output: string): string | undefined {
  return /Field "([\w.]+)" is not a valid field/.exec(output)?.[1];
}

function splitRow<Field extends string>(line: string, fields: readonly Field[]): Partial<Record<Field, string>> | null {
  const cells = line.split(',');
  if (cells.length < fields.length) return null;
  const cell = (i: number): string => (i === fields.length - 1 ? cells.slice(i).join(',') : cells[i]!).trim();
  return Object.fromEntries(fields.map((field, i) => [field, cell(i)])) as Partial<Record<Field, string>>;
}

// What is unknown comes in brackets: [N/A], [Not Supported], [GPU is lost].
function toText(cell: string | undefined): string | null {
  return !cell || cell.startsWith('[') || cell === 'N/A' ? null : cell;
}

function toNumber(cell: string | undefined): number | null {
  const value = Number(toText(cell) ?? NaN);
  return Number.isFinite(value) ? value : null;
}

function toBytes(cell: string | undefined): number | null {
  const mebibytes = toNumber(cell);
  return mebibytes === null ? null : mebibytes * MiB;
}

export function cellError(cell: string): GpuSample['error'] {
  if (/lost|reset/i.test(cell)) return driverError('gpu-lost').toJSON();
  if (/permission/i.test(cell)) return driverError('no-permission').toJSON();
  return /error/i.test(cell) ? nvmlError(999, `nvidia-smi printed ${cell}`).toJSON() : null;
}
