// Device memory outside PyTorch's allocator. docs/estimator-method.md has the readings behind each constant.
import { KiB, MiB } from '../contract/units';
import type { Chip } from './gpus';
import { hasTorch, type Settings } from './settings';

/** The driver sets aside stack and local memory for every thread that can be resident at once. */
const BYTES_PER_THREAD = 2 * KiB;
/** Kernels are loaded as they are used from PyTorch 1.13 on. Before, all were loaded at the start. */
const LAZY_KERNEL_BYTES = 150 * MiB;
const EAGER_KERNEL_BYTES = 1090 * MiB;
const NCCL_BYTES = 1485 * MiB;

export function contextBytes(settings: Settings, chip: Chip): number {
  const kernelBytes = hasTorch(settings, 1, 13) ? LAZY_KERNEL_BYTES : EAGER_KERNEL_BYTES;
  const threads = chip.multiprocessors * threadsPerMultiprocessor(chip);
  return BYTES_PER_THREAD * threads + kernelBytes + (settings.gpus > 1 ? NCCL_BYTES : 0);
}

function threadsPerMultiprocessor({ capability }: Chip): number {
  if (capability === 7.5) return 1024;
  return [8.6, 8.9, 12, 12.1].includes(capability) ? 1536 : 2048;
}
