// Words a bottleneck: its kind, the figures behind it, and what to do.
import type { Bottleneck, BottleneckEvidence, DeviceEvent } from '../../contract/events';
import type { Remedy } from '../../contract/remedy';
import { formatBytes, formatDuration } from '../../contract/units';
import { deviceName, processName } from '../warnings/advice';
import { rivals, type Scene, type Sign } from './signs';
import { meanOf, type Stretch } from './stretch';

/** From the plan of the `job` option. */
export interface BatchRoom {
  batchSize: number;
  maxBatchSize: number;
}

interface Case {
  stretches: readonly Stretch[];
  seconds: number;
  scene: Scene;
  jobPeakBytes: number;
  batchRoom: BatchRoom | null;
}

type Finding = Omit<Bottleneck, keyof DeviceEvent>;
type Wording = Pick<Finding, 'kind' | 'message' | 'remedies'> & Partial<Finding>;

/** Points of utilization, as a standard deviation. Small kernels keep a GPU evenly underused; a loader, in fits. */
const BURSTY_SPREAD = 20;
const SATURATED_CPU_PERCENT = 85;
const HIGH_IO_WAIT_PERCENT = 10;
/** Without a job, all of the memory is taken to grow with the batch, and a fifth of the card is left. */
const USABLE_SHARE = 0.8;
const LARGEST_FACTOR = 8;

export const MPS_NOTE = 'MPS does little for one job: it lets several processes share a GPU.';
const MORE_GPUS: Remedy = { id: 'more-gpus', text: 'Train on more GPUs with data parallelism, to shorten each epoch.' };

export function explain(sign: Sign, facts: Case): Finding {
  const evidence = evidenceOf(facts);
  const { kind, message, remedies, ...rest } = WORDINGS[sign](evidence, facts, deviceName(facts.scene.sample));
  const sentence = message[0]!.toUpperCase() + message.slice(1);
  return { kind, message: sentence, evidence, maxBatchSize: null, batchFactor: null, remedies, wontHelp: [], ...rest };
}

function evidenceOf({ stretches, seconds, scene }: Case): BottleneckEvidence {
  const mean = (figure: Parameters<typeof meanOf>[1], scale = 1): number | null => {
    const value = meanOf(stretches, figure);
    return value === null ? null : Math.round(scale * value);
  };
  const utilization = meanOf(stretches, (stretch) => stretch.utilization)!;
  const variance = meanOf(stretches, (stretch) => stretch.squaredUtilization)! - utilization ** 2;
  const peaks = stretches.flatMap((stretch) => stretch.peakUsedBytes ?? []);
  return {
    seconds,
    utilizationPercent: Math.round(utilization),
    utilizationSpread: Math.round(Math.sqrt(Math.max(0, variance))),
    peakUsedBytes: peaks.length === 0 ? null : Math.max(...peaks),
    capacityBytes: scene.capacityBytes,
    temperatureC: mean((stretch) => stretch.temperature),
    powerWatts: mean((stretch) => stretch.power),
    thermalThrottlePercent: mean((stretch) => stretch.tooHot, 100),
    hostCpuPercent: mean((stretch) => stretch.hostCpu),
    hostIoWaitPercent: mean((stretch) => stretch.hostIoWait),
    processes: rivals(scene.holders),
  };
}

const WORDINGS: Record<Sign, (evidence: BottleneckEvidence, facts: Case, gpu: string) => Wording> = {
  underuse(evidence, facts, gpu) {
    const { utilizationPercent, utilizationSpread, hostCpuPercent, hostIoWaitPercent, seconds } = evidence;
    const isBursty = utilizationSpread >= BURSTY_SPREAD;
    const isHostLoaded =
      (hostCpuPercent ?? 0) >= SATURATED_CPU_PERCENT || (hostIoWaitPercent ?? 0) >= HIGH_IO_WAIT_PERCENT;
    const load = `${gpu} was busy ${utilizationPercent}% of the last ${formatDuration(seconds)}, ${isBursty ? 'in bursts' : 'evenly'}.`;
    const host =
      hostCpuPercent === null ? '' : ` Host CPU was at ${hostCpuPercent}% and I/O wait at ${hostIoWaitPercent}%.`;
    const isClear = isBursty || isHostLoaded;
    return (isClear ? null : smallBatch(load + host, facts)) ?? starved(load + host, evidence, isClear);
  },

  heat({ temperatureC, thermalThrottlePercent, seconds }, { stretches, scene }, gpu) {
    const clock = meanOf(stretches, (stretch) => stretch.clock);
    const heat = temperatureC === null ? '' : ` at ${temperatureC} °C`;
    const clocks =
      clock !== null && Math.round(clock) < Math.round(scene.bestClockMHz)
        ? ` Its clock fell from ${Math.round(scene.bestClockMHz)} to ${Math.round(clock)} MHz.`
        : '';
    const finding =
      thermalThrottlePercent === null
        ? `${gpu} ran${heat} for the last ${formatDuration(seconds)}, and is probably slowed by heat.`
        : `${gpu} was slowed by heat${heat} in ${thermalThrottlePercent}% of the last ${formatDuration(seconds)}.`;
    return {
      kind: 'thermal-throttling',
      message: finding + clocks,
      remedies: [
        { id: 'improve-cooling', text: 'Raise the fan speed, clear the dust, and leave room between cards.' },
        { id: 'lower-power-limit', text: 'Lower the power limit a little (nvidia-smi -pl), for a steady clock.' },
        MORE_GPUS,
      ],
      wontHelp: ['A larger batch or more loader workers: the card is not waiting for work.', MPS_NOTE],
    };
  },

  power({ powerWatts, seconds }, { stretches, scene }, gpu) {
    const isBraked = stretches.at(-1)!.powerBraked.value! >= 0.5;
    const draw = powerWatts === null ? '' : ` It drew ${powerWatts} W`;
    const before =
      scene.bestPowerWatts > (powerWatts ?? Infinity) + 1
        ? `, against ${Math.round(scene.bestPowerWatts)} W before`
        : '';
    const cause = isBraked ? 'its hardware power protection' : 'a lowered power limit';
    return {
      kind: 'power-throttling',
      message: `${gpu} was slowed by ${cause} for the last ${formatDuration(seconds)}.${draw && `${draw}${before}.`}`,
      remedies: [
        {
          id: 'check-power-supply',
          text: "Check the power supply and its cables, or a laptop's charger and power mode.",
        },
        {
          id: 'restore-power-limit',
          text: 'Compare the limit with its default (nvidia-smi -q -d POWER), and restore it.',
        },
      ],
      wontHelp: [MPS_NOTE],
    };
  },

  sharing({ processes, utilizationPercent, seconds }, _facts, gpu) {
    const isJobKnown = processes[0]?.owner === 'neighbour';
    const names = processes
      .slice(0, 3)
      .map((holder) => `${processName(holder)} with ${formatBytes(holder.usedBytes!)}`);
    const others =
      names.join(', ') + (processes.length > names.length ? ` and ${processes.length - names.length} more` : '');
    return {
      kind: 'shared-gpu',
      message:
        `${gpu} was busy ${utilizationPercent}% of the last ${formatDuration(seconds)}, and is shared ${isJobKnown ? 'with' : 'by'} ${others}. ` +
        'Processes that compute take turns; how the time divides is not known.',
      remedies: [
        { id: 'stop-neighbour', text: 'See which process computes (nvidia-smi pmon), and stop or move the other.' },
        { id: 'use-another-gpu', text: 'Give the job a GPU of its own, with CUDA_VISIBLE_DEVICES.' },
        { id: 'use-mps', text: 'If they must share and each is small, MPS lets their kernels overlap.' },
      ],
    };
  },

  spill({ peakUsedBytes, capacityBytes, powerWatts }, { scene, batchRoom }, gpu) {
    const best = Math.round(scene.bestPowerWatts);
    const signs = [
      `${gpu} holds ${formatBytes(peakUsedBytes!)} of ${formatBytes(capacityBytes!)}`,
      powerWatts !== null && powerWatts < 0.9 * best && `it draws ${powerWatts} W against ${best} W before`,
      scene.slowdown >= 1.1 && `epochs take ${scene.slowdown.toFixed(1)} times as long as they did`,
    ];
    const batchSize = batchRoom && batchRoom.maxBatchSize < batchRoom.batchSize ? batchRoom.maxBatchSize : 0;
    const fallback = 'set "CUDA - Sysmem Fallback Policy" to "Prefer No Sysmem Fallback" in the NVIDIA Control Panel';
    return {
      kind: 'memory-spill',
      message: `${signs.filter(Boolean).join('; ')}. It probably spills into system memory, which is far slower: Windows does that instead of failing.`,
      maxBatchSize: batchRoom?.maxBatchSize ?? null,
      remedies: [
        batchSize > 0
          ? { id: 'smaller-batch', text: `Use batch ${batchSize}.`, change: { batchSize } }
          : { id: 'smaller-batch', text: 'Lower the batch until Task Manager shows no growth in shared GPU memory.' },
        { id: 'close-other-apps', text: 'Close other programs that use the GPU.' },
        {
          id: 'no-sysmem-fallback',
          text: `To fail instead, ${fallback}.${scene.platform === 'wsl2' ? ' WSL2 is reported to ignore it.' : ''}`,
        },
      ],
    };
  },
};

/** Null unless the batch could be doubled. */
function smallBatch(load: string, { scene: { capacityBytes }, jobPeakBytes, batchRoom }: Case): Wording | null {
  const byMemory = capacityBytes && jobPeakBytes ? Math.floor((USABLE_SHARE * capacityBytes) / jobPeakBytes) : 0;
  const batchFactor = batchRoom ? batchRoom.maxBatchSize / batchRoom.batchSize : Math.min(LARGEST_FACTOR, byMemory);
  if (batchFactor < 2) return null;
  const room = batchRoom
    ? `The batch is ${batchRoom.batchSize}, and ${batchRoom.maxBatchSize} is estimated to fit.`
    : `It holds ${formatBytes(jobPeakBytes)} of ${formatBytes(capacityBytes!)}.`;
  const advice = batchRoom
    ? `Raise the batch, up to ${batchRoom.maxBatchSize}`
    : `Try up to ${batchFactor} times the batch`;
  return {
    kind: 'small-batch',
    message: `${load} ${room} The batch is probably too small for the card.`,
    maxBatchSize: batchRoom?.maxBatchSize ?? null,
    batchFactor,
    remedies: [
      {
        id: 'larger-batch',
        text: `${advice}, and adjust the learning rate to it.`,
        ...(batchRoom && { change: { batchSize: batchRoom.maxBatchSize } }),
      },
      { id: 'more-workers', text: 'If the GPU is no busier then, it waits for data: use more loader workers.' },
      MORE_GPUS,
    ],
    wontHelp: [MPS_NOTE],
  };
}

function starved(load: string, { hostCpuPercent, hostIoWaitPercent }: BottleneckEvidence, isClear: boolean): Wording {
  const storage = { id: 'faster-storage', text: 'Put the data on a local SSD, or cache it in RAM.' };
  const workers = { id: 'more-workers', text: 'Use more data loader workers, with prefetching and pinned memory.' };
  const lighter = {
    id: 'lighter-preprocessing',
    text: 'Decode and resize the data ahead of time, or augment it on the GPU.',
  };
  const cores = { id: 'more-cpu', text: 'Give the job more CPU cores.' };
  const isCpuFull = (hostCpuPercent ?? 0) >= SATURATED_CPU_PERCENT;
  const onCpu = isCpuFull ? [lighter, cores] : [workers, lighter];
  const caveat = isClear ? '' : ' Steps that are too small to fill it would look the same.';
  return {
    kind: 'input-pipeline',
    message: `${load} It probably waits for its input pipeline.${caveat}`,
    remedies: [
      ...((hostIoWaitPercent ?? 0) >= HIGH_IO_WAIT_PERCENT ? [storage, ...onCpu] : [...onCpu, storage]),
      { id: 'fewer-syncs', text: 'Look for work on the CPU in each step, such as .item(), .cpu() or logging.' },
      { ...MORE_GPUS, text: 'Once this GPU is kept busy, more GPUs shorten each epoch.' },
    ],
    wontHelp: [
      'A faster GPU: it would wait longer.',
      ...(isCpuFull ? ['More workers: the CPU is full.'] : []),
      MPS_NOTE,
    ],
  };
}
