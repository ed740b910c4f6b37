import { asSource, type GpuSource } from '../contract/source';
import { machineFeed } from './machine-feed';

/** For a job that has no GPU to watch. Its watcher takes no samples, and still hears the probe. */
export function noGpu(): GpuSource {
  return asSource(
    {},
    {
      ...machineFeed,
      read: () => Promise.resolve([]),
      subscribe: () => ({ takeRanges: () => new Map(), close() {} }),
    },
  );
}
