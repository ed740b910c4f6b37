// Host memory: the trainer's process, what it offloads, and the data loader's workers with the batches that they keep ready.
import type { Estimate } from '../contract/estimate';
import { formatBytes, GiB, MiB } from '../contract/units';
import type { Profile } from '../trainers/profile';
import { bytesOf, elementsOf, type Graph } from './graph/graph';
import type { Settings } from './settings';
import type { Simulation } from './simulation';
import { isImages } from './step/training-loop';

/** Round allowances for Python with PyTorch and CUDA's libraries, and for what a forked worker does not share. */
const PROCESS_BYTES = 2 * GiB;
const WORKER_BYTES = 256 * MiB;
/** DataLoader's default `prefetch_factor`. */
const BATCHES_PER_WORKER = 2;
/** The one being trained on, and the one being handed over. */
const BATCHES_IN_HAND = 2;
const LARGE_PINNED_BYTES = 2 * GiB;

export function hostMemory({ training, validation, setup, tape }: Simulation): Estimate['host'] {
  const { model, profile, settings } = setup;
  const batches = model.recorded
    ? [[Math.ceil(model.recorded.sampleBytes * settings.batchSize)]]
    : [training, validation].flatMap((network) => (network ? [inputSizes(network.graph, profile)] : []));
  const loaders = batches.map((sizes) => loaderMemory(sizes, settings));
  return {
    ramBytes: loaders.reduce((bytes, loader) => bytes + loader.ramBytes, PROCESS_BYTES + tape.peakHostBytes),
    pinnedBytes: loaders.reduce((bytes, loader) => bytes + loader.pinnedBytes, 0),
  };
}

export function pinnedMemoryWarning(pinnedBytes: number): string[] {
  if (pinnedBytes < LARGE_PINNED_BYTES) return [];
  return [
    `The data loaders pin ${formatBytes(pinnedBytes)} of host RAM. WSL2 caps pinned memory, and a job can die there with "out of memory" while the GPU has room: under WSL2, turn pinning off or use fewer workers.`,
  ];
}

function inputSizes({ inputs }: Graph, { loadsBytes }: Profile): number[] {
  return inputs.map((input) => (loadsBytes && isImages(input) ? elementsOf(input.shape) : bytesOf(input)));
}

function loaderMemory(sizes: readonly number[], { workers, pinMemory }: Settings): Estimate['host'] {
  const batchBytes = sizes.reduce((sum, bytes) => sum + bytes, 0);
  // The pinned allocator rounds each tensor up to a power of two.
  const pinnedBatchBytes = sizes.reduce((sum, bytes) => sum + 2 ** Math.ceil(Math.log2(Math.max(1, bytes))), 0);
  const waiting = BATCHES_PER_WORKER * workers + BATCHES_IN_HAND;
  const pinnedBytes = pinMemory ? waiting * pinnedBatchBytes : 0;
  const beingMadeBytes = workers * (WORKER_BYTES + batchBytes);
  return { ramBytes: beingMadeBytes + (pinMemory ? pinnedBytes : waiting * batchBytes), pinnedBytes };
}
