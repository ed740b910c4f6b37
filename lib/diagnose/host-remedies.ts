// What to change when it is the host's memory that ran out.
import type { Phase } from '../contract/diagnosis';
import type { Remedy } from '../contract/remedy';
import { standingRisk } from './cause';
import { remedy, settingsOf, withArgs, type Candidates } from './need-less';
import type { Run } from './run';
import { pinMemoryVariableOf, profileOf } from './trainer';

const OFFLOADS = /DeepSpeedCPUAdam|\bcpu_adam\b|Parameter Offload|CPUOffload/;

export function forHostRam(run: Run, phase: Phase): Candidates {
  const hasLoader = mayHaveLoader(run);
  return [
    ...settingsOf(run.program, 'host', run),
    phase === 'load' &&
      hasLoader &&
      remedy(
        'load-lazily',
        'Load the weights in half precision and piece by piece (low_cpu_mem_usage=True, or a device_map). Each process of the job loads a copy.',
      ),
    run.lines.some(({ text }) => OFFLOADS.test(text)) &&
      remedy('offload-less', 'Offload less to the host, or to NVMe: whatever leaves the GPU takes RAM, for each GPU.'),
    hasLoader && fewerWorkers(run),
    hasLoader &&
      remedy(
        'load-less-at-once',
        'Turn off caching in RAM, and read the data in smaller chunks: RAM grows with the chunk that a loader reads.',
      ),
    remedy(
      'raise-memory-limit',
      "Give the job more RAM: Slurm's --mem, the container's limit, .wslconfig, swap, or on Windows the page file.",
    ),
    standingRisk(run, ['host-ram'])?.remedies.find(({ id }) => id === 'restart-from-checkpoint'),
  ];
}

export function forPinnedMemory(run: Run): Candidates {
  return [
    ...(mayHaveLoader(run) ? [noPinning(run), fewerWorkers(run)] : settingsOf(run.program, 'host', run)),
    remedy('raise-wsl-memory', 'Under WSL2, raise memory= in .wslconfig, then run wsl --shutdown.'),
    remedy('update-wsl', 'Under WSL2, run wsl --update.'),
  ];
}

export function forSharedMemory(run: Run): Candidates {
  return [
    remedy(
      'raise-shared-memory',
      'Enlarge /dev/shm: docker run --shm-size=8g or --ipc=host; in Kubernetes, an emptyDir with medium: Memory.',
    ),
    mayHaveLoader(run) && fewerWorkers(run),
  ];
}

function mayHaveLoader({ program, showsTraining, frames }: Run): boolean {
  return !program || showsTraining || frames.some(({ place }) => place.includes('/utils/data/'));
}

function fewerWorkers(run: Run): Remedy | false {
  const [id, why] = ['fewer-workers', 'Each holds batches of its own.'];
  if (run.job.workers === undefined) return remedy(id, `Use fewer data loader workers. ${why}`);
  const workers = Math.floor(run.job.workers / 2);
  const text = `Use ${workers} data loader workers instead of ${run.job.workers}. ${why}`;
  const args = profileOf(run).flags.workers?.(workers);
  return run.job.workers > 0 && remedy(id, text, { change: { workers }, ...withArgs(args) });
}

function noPinning(run: Run): Remedy {
  const [id, change] = ['no-pin-memory', { pinMemory: false }];
  const { name, reader } = pinMemoryVariableOf(run) ?? {};
  if (name) return remedy(id, `Set ${name}=false, which ${reader} reads.`, { change, env: { [name]: 'false' } });
  const args = profileOf(run).flags.pinMemory?.(false);
  return remedy(id, 'Turn pinning off: pin_memory=False in each DataLoader.', { change, ...withArgs(args) });
}
