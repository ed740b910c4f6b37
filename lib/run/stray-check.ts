// A script may pick its GPU in its code, or take it from a checkpoint. Only the driver can tell then.
import { readGpus } from '../watch/read-gpus';
import type { Place, Request } from './admit';

/** Returns what is to be called at each sample. It looks ever more seldom, since that reads every GPU. */
export function strayCheck(
  { options: { source }, announcer }: Request,
  { devices, hasOthers }: Place,
  job: { readonly isRunning: boolean; owns(pid: number): boolean },
): () => void {
  let [samples, dueAt] = [0, hasOthers ? 2 : Infinity];
  const look = async (): Promise<void> => {
    const others = (await readGpus({ source })).filter((gpu) => !devices.some(({ id }) => id === gpu.id));
    if (!job.isRunning) return;
    const taken = others.filter(({ processes }) => processes.some(({ pid }) => job.owns(pid)));
    if (taken.length === 0) return;
    dueAt = Infinity;
    announcer.warn(
      'other-device',
      `The job has picked GPU ${taken.map(({ index }) => index).join(', ')} by itself, and is neither leased nor watched there. Give that as devices (--device), or leave the choice to CUDA_VISIBLE_DEVICES.`,
    );
  };
  return () => {
    if (++samples < dueAt) return;
    dueAt = Math.ceil(1.5 * dueAt);
    // The watcher reports a driver that fails.
    look().catch(() => {});
  };
}
