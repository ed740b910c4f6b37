import type { Gpu } from '../contract/estimate';
import { wrongType } from '../contract/misuse';
import { targetOf } from '../estimate/target';
import { BATCH_SIZE, checkDryRunOptions, type DryRunOptions } from './options';
import { Runs } from './runs';

/** Plain JSON, for `{ model: { trace } }`. Its other fields are private to its version. */
export interface DryRunTrace {
  version: number;
  /** The script's. */
  name: string;
  /** The first is at the batch size that was asked for. With only one, the trace holds for no other size. */
  runs: { batchSize: number }[];
}

/** Small enough for any data set, and its half is no special case. */
const FIRST_TRY = 4;

/** Runs the first steps of a training command with no GPU; twice, if its batch size can be set. */
export async function dryRun(options: DryRunOptions): Promise<DryRunTrace> {
  checkDryRunOptions('dryRun', options);
  const runs = new Runs(options);
  await runs.first();
  if (runs.canSetBatch) await runs.second();
  return runs.trace;
}

/** From two or three runs. `maxBatchSize` is at most `most`, and 0 if no batch fits. */
export async function largestBatch(
  options: DryRunOptions & { gpu: Gpu; most?: number | undefined },
): Promise<{ maxBatchSize: number; trace: DryRunTrace }> {
  checkDryRunOptions('largestBatch', options, { most: BATCH_SIZE });
  const { gpu, most = Infinity } = options;
  if (targetOf(gpu).availableBytes === null) throw wrongType('gpu', 'a GPU of known size', gpu);
  const runs = new Runs(options);
  runs.checkCanSetBatch();
  await runs.first(FIRST_TRY);
  await runs.second();
  await runs.third(gpu, most);
  return { maxBatchSize: Math.min(most, runs.largest(gpu)), trace: runs.trace };
}
