import type { Job } from './job';
import type { Remedy } from './remedy';
import type { GpuSample } from './sample';

/** A name, a live reading, or sizes. The job gets `freeBytes` where there is such a figure. */
export type Gpu = string | GpuSample | { totalBytes: number; freeBytes?: number | undefined };

/** What a real run showed. It has at least one of the last four. */
export interface Observation {
  /** How that run differed from the job. */
  job?: Partial<Job> | undefined;
  /** Default: the `gpu` option. */
  gpu?: Gpu | undefined;
  deviceBytes?: number | undefined;
  reservedBytes?: number | undefined;
  allocatedBytes?: number | undefined;
  outcome?: 'fit' | 'oom' | undefined;
}

export interface EstimateOptions {
  gpu?: Gpu | undefined;
  observed?: readonly Observation[] | undefined;
}

/** `tight`: it fits, but not with 5% less memory. */
export type Verdict = 'fits' | 'tight' | 'oom';

/** The parts of `deviceBytes`, at the moment when most is allocated. */
export interface Breakdown {
  /** With buffers, the moving average and autocast's copies. */
  weightsBytes: number;
  gradientsBytes: number;
  optimizerBytes: number;
  activationsBytes: number;
  workspaceBytes: number;
  /** Reserved by PyTorch, and not in use. */
  cacheBytes: number;
  /** CUDA's own, outside PyTorch's allocator. */
  contextBytes: number;
}

/** A line of the user's, and how much the tensors that were made under it hold at the peak. */
export interface PeakLine {
  file: string;
  line: number;
  bytes: number;
}

export interface Estimate {
  parameters: number;
  trainableParameters: number;
  /** Before any validation pass. */
  trainStep: { allocatedBytes: number; reservedBytes: number };
  /** `torch.cuda.max_memory_allocated()` of the whole run. */
  allocatedBytes: number;
  /** `torch.cuda.max_memory_reserved()` of the whole run. */
  reservedBytes: number;
  /** What nvidia-smi shows for the job. */
  deviceBytes: number;
  /** Of `deviceBytes`. It is meant to hold 9 runs in 10. */
  range: { lowBytes: number; highBytes: number };
  breakdown: Breakdown;
  /** Only from a dry run. The largest is first. */
  peakLines?: PeakLine[];
  /** For each GPU's process with its loader's workers. `ramBytes` includes `pinnedBytes`. */
  host: { ramBytes: number; pinnedBytes: number };
  /** What the job was held against. */
  gpu: { name: string | null; availableBytes: number | null } | null;
  /** Null without a GPU of known size. */
  verdict: Verdict | null;
  /** What changes the job's memory and is not in these figures. The verdict holds only without it. */
  caveats: string[];
  assumptions: string[];
  /** As it was simulated, with every default filled in. */
  job: Job;
}

export interface Plan {
  /** The largest batch whose verdict is `fits`; 0 if there is none. */
  maxBatchSize: number;
  /** Each makes the job fit. The one that changes the training least is first. Empty if the job fits as it is. */
  remedies: Remedy[];
}
