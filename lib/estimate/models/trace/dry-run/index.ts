import { outOfRange } from '../../../../contract/misuse';
import type { Model } from '../../model';
import { caveatsIn, notesIn } from './findings';
import type { DryRunFile, Run } from './format';
import { powersOf } from './growth';
import { Playback } from './playback';

/** PyTorch refuses less. */
const LEAST_SPLIT_MB = 20;

export function modelFromDryRun(trace: DryRunFile): Model {
  const { name, gpu, runs } = trace;
  const first = runs[0]!;
  const { torchVersion, gpus, workers, pinMemory, cudnnBenchmark, parameters, trainableParameters } = first;
  const powers = new Map<Run, number[]>();
  const powersFor = (run: Run): number[] =>
    powers.get(run) ?? powers.set(run, powersOf(run, nearestTo(run.batchSize, runs)[1]!)).get(run)!;
  const sizes = runs.map(({ batchSize }) => batchSize).sort((a, b) => a - b);
  return {
    name,
    source: { trace },
    usualTrainer: 'pytorch',
    defaults: {},
    caveats: caveatsIn(runs),
    notes: [
      `The script ran ${first.steps} ${first.steps === 1 ? 'step' : 'steps'} as if on ${gpu}, at batch size ${sizes.join(', ')}. Larger samples later in its data would need more.`,
      ...notesIn(runs),
    ],
    recorded: {
      settings: { torchVersion, gpus, workers, pinMemory, cudnnBenchmark, ...allocatorOf(first) },
      batchSize: first.batchSize,
      holdsForAnyBatch: runs.length > 1,
      parameters,
      trainableParameters,
      sampleBytes: first.batchBytes / first.batchSize,
      at(batchSize) {
        const run = nearestTo(batchSize, runs)[0]!;
        if (run.batchSize === batchSize) return new Playback(run, batchSize, []);
        if (runs.length > 1) return new Playback(run, batchSize, powersFor(run));
        const accepted = `${run.batchSize}, as in this dry run; for others, write {batch} in its command and trace again`;
        throw outOfRange('batchSize', accepted, batchSize);
      },
    },
    forward() {
      throw outOfRange('model', 'one with layers, which the trace of a dry run has none of', name);
    },
  };
}

function allocatorOf({ allocatorConfig = '' }: Run): { expandableSegments?: true; maxSplitSizeMb?: number } {
  const split = /max_split_size_mb: *(\d{2,6})\b/.exec(allocatorConfig)?.[1];
  return {
    ...(/expandable_segments: *True/.test(allocatorConfig) && { expandableSegments: true }),
    ...(Number(split) >= LEAST_SPLIT_MB && { maxSplitSizeMb: Number(split) }),
  };
}

function nearestTo(batchSize: number, runs: readonly Run[]): Run[] {
  const distance = (run: Run): number => Math.abs(Math.log(run.batchSize / batchSize));
  return runs.toSorted((a, b) => distance(a) - distance(b));
}
