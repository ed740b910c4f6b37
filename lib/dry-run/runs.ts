// The runs of one command, which together make its trace.
import { WatchGpuError } from '../contract/error';
import type { Gpu } from '../contract/estimate';
import { outOfRange } from '../contract/misuse';
import { estimate } from '../estimate/estimate';
import { DRY_RUN_FORMAT, DRY_RUN_VERSION, type DryRunFile, type Run } from '../estimate/models/trace/dry-run/format';
import { readTrace } from '../estimate/models/trace/read';
import { plan } from '../estimate/plan/plan';
import { batchedCommand, nameOf, type BatchedCommand } from './command';
import { believedGpu, runOnce } from './one-run';
import type { DryRunOptions } from './options';

/** A batch of one takes other paths through PyTorch, so the second run is at half the first only from here on. */
const LEAST_HALVED = 4;
/** Within this ratio of a run, another would add nothing. */
const NEAR = 1.25;
/** The loader makes the batch for real, in host RAM. */
const MOST_LOADED_BYTES = 2 ** 29;
const FARTHEST = 16;

export class Runs {
  readonly #options: DryRunOptions;
  readonly #command: BatchedCommand;
  readonly #runs: Run[] = [];

  constructor(options: DryRunOptions) {
    this.#options = options;
    this.#command = batchedCommand([options.command, ...(options.args ?? [])]);
  }

  get canSetBatch(): boolean {
    return this.#command.wordsAt !== null;
  }

  /** Of the first run. */
  get batchSize(): number {
    return this.#runs[0]!.batchSize;
  }

  get trace(): DryRunFile {
    const { name: gpu } = believedGpu(this.#options.gpu);
    const name = nameOf(this.#command.words);
    return { format: DRY_RUN_FORMAT, version: DRY_RUN_VERSION, name, gpu, runs: [...this.#runs] };
  }

  checkCanSetBatch(): void {
    if (this.canSetBatch) return;
    throw new TypeError('The batch size of this command cannot be changed: write {batch} where its value goes');
  }

  /** `otherwise` is for a `{batch}` that has no value. */
  async first(otherwise?: number): Promise<void> {
    const { wordsAt, words, hasPlaceholder, batchSize: written } = this.#command;
    const asked = this.#options.batchSize;
    const batchSize = asked ?? written ?? otherwise;
    if (wordsAt && batchSize !== undefined) return this.#add(await this.#runAt(batchSize));
    if (hasPlaceholder) throw new TypeError('{batch} has no value: give batchSize (--batch-size)');
    const { batchSizes, run: seen } = await runOnce(words, this.#options, { run: 1, batchSize: asked ?? null });
    if (asked !== undefined && batchSizes.length > 0 && !batchSizes.includes(asked)) {
      const accepted = `${batchSizes[0]}, which the script used, unless its command has {batch}`;
      throw outOfRange('batchSize', accepted, asked);
    }
    this.#add({ batchSize: asked ?? (batchSizes[0] || 1), ...seen });
  }

  /** It shows what grows with the batch. */
  async second(): Promise<void> {
    const [first] = this.#runs as [Run];
    const run = await this.#runAt(
      first.batchSize >= LEAST_HALVED ? Math.ceil(first.batchSize / 2) : 2 * first.batchSize,
    );
    if (String(run.allocations) === String(first.allocations)) {
      const sizes = `${first.batchSize} and ${run.batchSize}`;
      const advice = 'Check that the script reads that argument, and that its data fills a batch.';
      throw new WatchGpuError('trace-failed', `The script took the same memory at batch sizes ${sizes}. ${advice}`);
    }
    this.#add(run);
  }

  /** Near the largest batch that fits, where the answer matters. */
  async third(gpu: Gpu, most = Infinity): Promise<void> {
    const { batchBytes, batchSize: firstSize } = this.#runs[0]!;
    const loadable = Math.floor((MOST_LOADED_BYTES * firstSize) / batchBytes);
    const batchSize = Math.max(1, Math.min(this.largest(gpu), most, loadable, FARTHEST * firstSize));
    const isNear = (run: Run): boolean => Math.max(run.batchSize / batchSize, batchSize / run.batchSize) <= NEAR;
    if (this.#runs.some(isNear)) return;
    try {
      const run = await this.#runAt(batchSize);
      if (!('short-batch' in run.findings) && this.#hasGrown(run)) this.#add(run);
    } catch (error) {
      // A small data set may not fill that batch, and two runs are enough for an answer.
      if (!(error instanceof WatchGpuError) || error.code !== 'trace-failed') throw error;
    }
  }

  largest(gpu: Gpu): number {
    return plan({ model: { trace: this.trace }, batchSize: this.batchSize }, { gpu }).maxBatchSize;
  }

  /** Data that is cut by hand falls short of a large batch with no sign but this. */
  #hasGrown(run: Run): boolean {
    const bytesBy = (runs: Run[]): number =>
      estimate({ model: { trace: { ...this.trace, runs } }, batchSize: run.batchSize }).trainStep.allocatedBytes;
    return run.batchSize < this.batchSize || NEAR * bytesBy([run]) >= bytesBy(this.#runs);
  }

  async #runAt(batchSize: number): Promise<Run> {
    const which = { run: this.#runs.length + 1, batchSize };
    const { run: seen } = await runOnce(this.#command.wordsAt!(batchSize), this.#options, which);
    return { batchSize, ...seen };
  }

  #add(run: Run): void {
    this.#runs.push(run);
    readTrace(this.trace, 'The result of the dry run');
  }
}
