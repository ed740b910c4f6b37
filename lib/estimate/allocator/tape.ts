export type Use = 'weights' | 'gradients' | 'optimizer' | 'activations' | 'workspace';
export type Phase = 'load' | 'forward' | 'backward' | 'optimizer' | 'validation';
export type BytesByUse = Record<Use, number>;

/** What was live when memory peaked, had the activations been `weight` times as large. */
interface Moment {
  readonly weight: number;
  weightedBytes: number;
  live: BytesByUse;
}

/** A tensor's memory on the tape. */
export interface Allocation {
  readonly id: number;
  readonly bytes: number;
  readonly use: Use;
  references: number;
}

export enum Action {
  Allocate,
  Free,
  /** Allocated and freed at once. The job goes on without it if there is no room. */
  Borrow,
  EmptyCache,
  /** Later allocations are made on this CUDA stream. */
  SwitchStream,
}

/** Calibration scales the activations, which can move the peak between the forward pass and the optimizer's step. */
const ACTIVATION_WEIGHTS = [1, 8, 1 / 8];
const FIRST_CAPACITY = 1024;

/** What a run asks of the allocator, in order. An allocation is freed when its last reference is released. */
export class Tape {
  /** Typed arrays cost the garbage collector nothing. They are used up to `#length`. */
  #actions = new Uint8Array(FIRST_CAPACITY);
  #operands = new Float64Array(FIRST_CAPACITY);
  #length = 0;
  /** The first action of each phase. */
  readonly #phases: { phase: Phase; start: number }[] = [{ phase: 'load', start: 0 }];
  readonly #live: BytesByUse = { weights: 0, gradients: 0, optimizer: 0, activations: 0, workspace: 0 };
  allocationCount = 0;
  liveBytes = 0;
  #hostBytes = 0;
  /** Of what is kept in host RAM in place of the GPU. */
  peakHostBytes = 0;
  /** The peak of what the job cannot do without, before any rounding. */
  peakNeededBytes = 0;
  readonly moments: Moment[] = ACTIVATION_WEIGHTS.map((weight) => ({
    weight,
    weightedBytes: 0,
    live: { ...this.#live },
  }));

  get actions(): Uint8Array {
    return this.#actions.subarray(0, this.#length);
  }

  /** By action: the bytes asked for, the id of what is freed, or the stream. */
  get operands(): Float64Array {
    return this.#operands.subarray(0, this.#length);
  }

  /** With borrowed workspaces. */
  get peakBytes(): number {
    return this.moments[0]!.weightedBytes;
  }

  begin(phase: Phase): void {
    this.#phases.push({ phase, start: this.#length });
  }

  phaseAt(action: number): Phase {
    return this.#phases.findLast(({ start }) => start <= action)!.phase;
  }

  startOf(phase: Phase): number | undefined {
    return this.#phases.find((each) => each.phase === phase)?.start;
  }

  allocate(bytes: number, use: Use): Allocation {
    this.#record(Action.Allocate, bytes);
    this.#live[use] += bytes;
    this.liveBytes += bytes;
    this.peakNeededBytes = Math.max(this.peakNeededBytes, this.liveBytes);
    this.#notePeak(0);
    return { id: this.allocationCount++, bytes, use, references: 1 };
  }

  /** A stream's cache serves no other stream, so this takes more of the card than it allocates. */
  allocateOn(stream: number, bytes: number, use: Use): Allocation {
    this.#record(Action.SwitchStream, stream);
    const allocation = this.allocate(bytes, use);
    this.#record(Action.SwitchStream, 0);
    return allocation;
  }

  retain(allocation: Allocation): Allocation {
    allocation.references++;
    return allocation;
  }

  release(allocation: Allocation): void {
    if (--allocation.references > 0) return;
    this.#record(Action.Free, allocation.id);
    this.#live[allocation.use] -= allocation.bytes;
    this.liveBytes -= allocation.bytes;
  }

  releaseAll(allocations: Iterable<Allocation>): void {
    for (const allocation of allocations) this.release(allocation);
  }

  scratch(bytes: number): void {
    if (bytes > 0) this.release(this.allocate(bytes, 'workspace'));
  }

  borrow(bytes: number): void {
    if (bytes === 0) return;
    this.#record(Action.Borrow, bytes);
    this.#notePeak(bytes);
  }

  /** A negative amount gives memory back. */
  keepOnHost(bytes: number): void {
    this.peakHostBytes = Math.max(this.peakHostBytes, (this.#hostBytes += bytes));
  }

  emptyCache(): void {
    this.#record(Action.EmptyCache, 0);
  }

  #record(action: Action, operand: number): void {
    if (this.#length === this.#actions.length) this.#grow();
    this.#actions[this.#length] = action;
    this.#operands[this.#length++] = operand;
  }

  #grow(): void {
    const [actions, operands] = [this.#actions, this.#operands];
    (this.#actions = new Uint8Array(2 * this.#length)).set(actions);
    (this.#operands = new Float64Array(2 * this.#length)).set(operands);
  }

  #notePeak(borrowedBytes: number): void {
    const { weights, gradients, optimizer, activations, workspace } = this.#live;
    const growingBytes = activations + workspace + borrowedBytes;
    for (const moment of this.moments) {
      const weightedBytes = moment.weight * growingBytes + weights + gradients + optimizer;
      if (weightedBytes <= moment.weightedBytes) continue;
      moment.weightedBytes = weightedBytes;
      moment.live = { weights, gradients, optimizer, activations, workspace: workspace + borrowedBytes };
    }
  }
}
