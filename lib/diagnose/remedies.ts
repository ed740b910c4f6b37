// What to change for each cause. The ids are stable, and shared with `plan` and the watcher.
import type { Cause, Phase } from '../contract/diagnosis';
import type { Remedy } from '../contract/remedy';
import { formatBytes, formatEpochs } from '../contract/units';
import { EXPANDABLE_SEGMENTS } from '../estimate/plan/wording';
import { hasTorch } from '../estimate/settings';
import { prediction } from '../formats/failures/programs/prediction';
import { standingRisk } from './cause';
import type { Finding } from './finding';
import { forHostRam, forPinnedMemory, forSharedMemory } from './host-remedies';
import { forEvaluation, needLess, needLessBriefly, remedy, settingsOf, type Candidates } from './need-less';
import { isSimulated, wasGathering } from './phase';
import { forPlatform, platformOf } from './platform';
import type { Run } from './run';
import type { Sizing } from './sizing';

interface Case {
  run: Run;
  sizing: Sizing;
  finding: Finding;
  phase: Phase;
}

/** Restart with a quarter of the job's life to spare. */
const RESTART_SHARE = 0.75;
/** Blocks above this are kept whole, so that small tensors do not cut them up. */
const MAX_SPLIT_MB = 128;

const BY_CAUSE: Readonly<Record<Cause, (subject: Case) => Candidates>> = {
  capacity,
  fragmentation: ({ run, phase }) => [
    allocatorSetting(run),
    ...(run.program || phase === 'load'
      ? []
      : [
          remedy('steady-shapes', 'Keep shapes steady: pad inputs to a few sizes, or run the largest batch first.'),
          remedy('free-outputs-early', 'Delete large outputs before the next forward pass.'),
        ]),
    ...needLessBriefly(run, phase),
  ],
  'other-process': ({ run }) => [
    remedy(
      'free-gpu',
      'Wait for the other processes, or stop them. nvidia-smi lists them; an earlier run of this job may be one.',
    ),
    remedy('use-another-gpu', 'Run on a GPU that is free, chosen with CUDA_VISIBLE_DEVICES.'),
    ...settingsOf(run.program, 'crowded', run),
    ...settingsOf(run.neighbour, 'beside-training', run),
  ],
  creep: ({ run, finding }) =>
    standingRisk(run, ['creep'])?.remedies ?? [
      remedy('collect-garbage', 'Call gc.collect() and then torch.cuda.empty_cache() at the end of each epoch.'),
      restart(finding),
      remedy(
        'find-retained-tensors',
        'Find what is kept from step to step. A loss summed without .item() or .detach() keeps its whole graph.',
      ),
      remedy('update-framework', 'Try a newer version of the framework, in case the leak is its own.'),
    ],
  'oversized-allocation': ({ run, phase }) => {
    const inCode = [
      remedy(
        'check-shapes',
        'Print the shapes at the failing line. Look for a broadcast that was not meant, or a size read from bad data.',
      ),
      remedy('split-operation', 'If the size is meant, do that operation in chunks, or on smaller inputs.'),
    ];
    const less = needLessBriefly(run, phase);
    if (run.program && run.program !== prediction) return less;
    return wasGathering(run) ? less : [...inCode, ...less];
  },
  'memory-cap': ({ run, finding, phase }) => [
    // A message that explains itself has named its limit.
    ...(run.failure?.says
      ? []
      : [
          remedy(
            'raise-memory-cap',
            "Raise or remove the limit: set_per_process_memory_fraction, the framework's pool limit, or the job's share of the GPU.",
          ),
          !finding.isCertain &&
            remedy('raise-memory-limit', 'On Windows, enlarge the page file: GPU allocations count against it.'),
        ]),
    ...needLess(run, phase),
  ],
  'pinned-host-memory': ({ run }) => forPinnedMemory(run),
  'host-ram': ({ run, phase }) => forHostRam(run, phase),
  'shared-memory': ({ run }) => forSharedMemory(run),
  'device-oom-unspecified': ({ run, phase }) => {
    const collect = remedy(
      'collect-evidence',
      'Run it again with watchgpu beside it, to see who holds the memory and whether it grows.',
    );
    const less = needLess(run, phase);
    return run.program || phase === 'load' ? [...less, collect] : [collect, ...less];
  },
  'not-memory': () => [],
  unknown: () => [],
};

export function remediesFor(subject: Case): Remedy[] {
  const { run, finding } = subject;
  // Growth is not cured by what the last message suggests.
  const named =
    finding.cause === 'creep' ? [] : [run.failure, ...run.witnesses].flatMap((each) => each?.remedies ?? []);
  const all = [...named, ...BY_CAUSE[finding.cause](subject)].filter((candidate) => typeof candidate === 'object');
  const distinct = all.filter(({ id }, i) => all.findIndex((other) => other.id === id) === i);
  return forPlatform(structuredClone(distinct), run);
}

/** Weights and optimizer state are as large at any batch. */
export function isBatchIrrelevant(phase: Phase): boolean {
  return phase === 'load' || phase === 'optimizer';
}

function capacity({ run, sizing, finding, phase }: Case): Candidates {
  // The figures have ruled out fragmentation, and the phase may rule out the batch, whatever the simulation finds.
  const isRuledOut = ({ id }: Remedy): boolean =>
    (id === 'expandable-segments' && finding.isCertain) || (id === 'smaller-batch' && isBatchIrrelevant(phase));
  const planned = sizing.plan()?.remedies.filter((candidate) => !isRuledOut(candidate)) ?? [];
  if (isSimulated(run, phase) && planned.length > 0) return [...forEvaluation(run, phase), ...planned];

  const { foreignBytes, outsideBytes } = finding;
  return [
    outsideBytes !== undefined &&
      !run.program &&
      remedy(
        'limit-other-framework',
        `Find what holds ${formatBytes(outsideBytes)} in this process outside PyTorch. TensorFlow and JAX take most of a card unless told not to.`,
      ),
    ...needLess(run, phase),
    foreignBytes !== undefined &&
      remedy(
        'free-gpu',
        `Free the ${formatBytes(foreignBytes)} that others hold, such as a display. This request would then have fitted, though a later one may not.`,
      ),
    planned.find(({ id }) => id === 'larger-gpu') ?? remedy('larger-gpu', 'Use a GPU with more memory.'),
  ];
}

function allocatorSetting(run: Run): Remedy | false {
  const { failure, sizes, job } = run;
  if (failure?.family !== 'pytorch') {
    const env = { TF_GPU_ALLOCATOR: 'cuda_malloc_async' };
    return remedy('async-allocator', "Let TensorFlow use CUDA's own allocator.", { env });
  }
  // Messages give the slack apart from the total since 2.1, which also brought expandable segments.
  const { torchVersion } = job;
  const isRecent = torchVersion ? hasTorch({ torchVersion }, 2, 1) : sizes.slack !== undefined;
  const isWindows = platformOf(run) === 'windows';
  if (isRecent && !isWindows) {
    const rest = { change: { expandableSegments: true }, env: { ...EXPANDABLE_SEGMENTS } };
    return (
      !job.expandableSegments && remedy('expandable-segments', "Turn on the allocator's expandable segments.", rest)
    );
  }
  // Up to 1.3, which no setting reaches.
  if (sizes.cached !== undefined) {
    const text = isWindows
      ? 'Update PyTorch to 1.10 or later, and set max_split_size_mb.'
      : 'Update PyTorch to 2.1 or later, and turn on expandable segments.';
    return remedy('update-framework', text);
  }
  const text = `Keep large blocks whole (PyTorch 1.10 on)${isWindows ? '' : ', or update to 2.1 for expandable segments'}.`;
  const env = { PYTORCH_CUDA_ALLOC_CONF: `max_split_size_mb:${MAX_SPLIT_MB}` };
  return !job.maxSplitSizeMb && remedy('max-split-size', text, { change: { maxSplitSizeMb: MAX_SPLIT_MB }, env });
}

function restart({ lifetimeEpochs }: Finding): Remedy {
  const id = 'restart-from-checkpoint';
  if (lifetimeEpochs === undefined) return remedy(id, 'Restart from a checkpoint before the card fills.');
  const everyEpochs = Math.max(1, Math.floor(RESTART_SHARE * lifetimeEpochs));
  return remedy(id, `Restart from a checkpoint every ${formatEpochs(everyEpochs)}.`, { everyEpochs });
}
