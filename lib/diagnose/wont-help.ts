// The advice that is usually given for each cause, and is wrong.
import type { Cause, Phase } from '../contract/diagnosis';
import type { Finding } from './finding';
import { isTakenForTraining } from './need-less';
import { isSimulated, wasGathering } from './phase';
import { isBatchIrrelevant } from './remedies';
import type { Run } from './run';
import { usesMixedPrecision } from './trainer';

const EMPTY_CACHE = 'torch.cuda.empty_cache(): PyTorch had already given back what it could before it failed.';
const ALLOCATOR_HINT = 'Allocator settings such as max_split_size_mb: PyTorch prints that hint whatever the cause.';
const SMALLER_DATA =
  'A smaller data set: only one batch at a time is on the GPU, however many images or samples there are.';
const BIGGER_GPU = "A bigger GPU: this is the host's memory.";

const BY_CAUSE: Readonly<Record<Cause, readonly string[]>> = {
  capacity: [SMALLER_DATA, EMPTY_CACHE, ALLOCATOR_HINT],
  fragmentation: ['A bigger GPU: this one had enough memory in all.', EMPTY_CACHE],
  'other-process': [
    "A smaller model: the memory is not the job's.",
    "Killing a PID from the message unchecked: in a container it may be the job's own.",
  ],
  creep: ['A smaller batch or a bigger GPU: either only delays it.'],
  'oversized-allocation': ['Freeing memory, or max_split_size_mb: the request would fail on an empty card too.'],
  'memory-cap': ['A bigger GPU, or stopping other processes: the card had room.'],
  'pinned-host-memory': [
    BIGGER_GPU,
    'CUDA_LAUNCH_BLOCKING=1: it is suggested with every CUDA error, and frees nothing.',
  ],
  'host-ram': [BIGGER_GPU, "Emptying the GPU's cache, or its allocator settings: they act on GPU memory."],
  'shared-memory': ['More RAM, or ulimit: /dev/shm has a size of its own.', BIGGER_GPU],
  'device-oom-unspecified': ['Buying a bigger GPU before you know what filled this one.'],
  'not-memory': ['A smaller batch or a bigger GPU: memory did not stop this job.'],
  unknown: [],
};

export function wontHelp({ cause, isCertain }: Finding, phase: Phase, run: Run): string[] {
  if (cause === 'not-memory' && (run.failure === null || !isCertain)) return [];
  // Its own limit may be low because the card is small, and what does not fit a GPU falls to the host.
  if (run.program && (run.failure?.says || cause === 'host-ram') && cause !== 'not-memory') return [];
  const isTorch = run.failure?.family === 'pytorch';
  const isTrainingStep = isSimulated(run, phase) && isTakenForTraining(run);
  const isOfTorch = (text: string): boolean => text === EMPTY_CACHE || text === ALLOCATOR_HINT;
  const advice = BY_CAUSE[cause].filter((text) =>
    text === SMALLER_DATA ? isTrainingStep : isTorch || !isOfTorch(text),
  );
  if (cause !== 'capacity' || run.program) return advice;
  if (isBatchIrrelevant(phase))
    advice.unshift('A smaller batch: weights and optimizer state are as large at any batch.');
  if (wasGathering(run))
    advice.unshift('A smaller batch: the logits of the whole evaluation set pile up at any batch.');
  if (isTrainingStep && usesMixedPrecision(run))
    advice.push('Turning on mixed precision: this job already computes in half precision.');
  return advice;
}
