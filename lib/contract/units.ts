export const KiB = 2 ** 10;
export const MiB = 2 ** 20;
export const GiB = 2 ** 30;

/** A CUDA context and its libraries take up to about this much outside the allocator. */
export const LARGEST_CONTEXT_BYTES = 1.5 * GiB;

export function formatBytes(bytes: number): string {
  const size = Math.abs(bytes);
  if (size >= GiB) return `${(bytes / GiB).toFixed(2)} GiB`;
  return `${(bytes / MiB).toFixed(size > 0 && size < 10 * MiB ? 1 : 0)} MiB`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${(seconds / 3600).toFixed(1)} h` : `${Math.round(seconds / 86400)} days`;
}

export function formatEpochs(epochs: number): string {
  const rounded = epochs < 10 ? Math.round(10 * epochs) / 10 : Math.round(epochs);
  return `${rounded} ${rounded === 1 ? 'epoch' : 'epochs'}`;
}

export function formatSteps(steps: number): string {
  const rounded = Math.round(steps);
  return `${rounded} ${rounded === 1 ? 'step' : 'steps'}`;
}
