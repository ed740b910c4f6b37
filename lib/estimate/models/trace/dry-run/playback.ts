// Writes a run's allocations on a tape, at the batch size of a job.
import type { PeakLine } from '../../../../contract/estimate';
import type { Allocation, Tape } from '../../../allocator/tape';
import type { Layout, LibraryCall } from '../../../graph/graph';
import type { Libraries } from '../../../step/libraries';
import { libraryCallOf } from '../kernels';
import { layoutFrom } from '../tensors';
import { Event, PHASES, type Run } from './format';

const MOST_LINES = 5;

export class Playback {
  readonly #run: Run;
  readonly #ratio: number;
  readonly #powers: readonly number[];

  /** `powers` are of the batch, for each allocation. */
  constructor(run: Run, batchSize: number, powers: readonly number[]) {
    this.#run = run;
    this.#ratio = batchSize / run.batchSize;
    this.#powers = powers;
  }

  write(tape: Tape, libraries: Libraries): void {
    const { events, allocations, calls } = this.#run;
    const libraryCalls = calls.map((call) => this.#libraryCallOf(call));
    const made: (Allocation | null)[] = [];
    for (let i = 0; i < events.length; i += 2) {
      const [event, operand] = [events[i] as Event, events[i + 1]!];
      if (event === Event.Allocate) {
        const bytes = this.#bytesOf(operand, made.length);
        made.push(bytes > 0 ? tape.allocate(bytes, allocations[operand]![1]) : null);
      } else if (event === Event.Free) {
        if (made[operand]) tape.release(made[operand]);
      } else if (event === Event.Call) {
        libraries.call(libraryCalls[operand]!, calls[operand]!.isBackward ? 'backward' : 'forward');
      } else if (event === Event.Begin) tape.begin(PHASES[operand]!);
      else tape.emptyCache();
    }
  }

  /** The lines whose tensors hold the most when the tensors peak. */
  peakLines(): PeakLine[] {
    const { events, allocations, sites } = this.#run;
    const made: { place: string | null; bytes: number; from: number; until: number }[] = [];
    let [liveBytes, peakBytes, peak] = [0, 0, 0];
    for (let i = 0; i < events.length; i += 2) {
      const [event, operand] = [events[i] as Event, events[i + 1]!];
      if (event === Event.Allocate) {
        const bytes = this.#bytesOf(operand, made.length);
        made.push({ place: sites[allocations[operand]![2]]![1], bytes, from: i, until: Infinity });
        if ((liveBytes += bytes) > peakBytes) [peakBytes, peak] = [liveBytes, i];
      } else if (event === Event.Free) {
        made[operand]!.until = i;
        liveBytes -= made[operand]!.bytes;
      }
    }
    const held = new Map<string, number>();
    for (const { place, bytes, from, until } of made) {
      if (place !== null && from <= peak && peak < until) held.set(place, (held.get(place) ?? 0) + bytes);
    }
    return [...held]
      .sort(([, a], [, b]) => b - a)
      .slice(0, MOST_LINES)
      .map(([place, bytes]) => {
        const at = place.lastIndexOf(':');
        return { file: place.slice(0, at), line: Number(place.slice(at + 1)) || 0, bytes };
      });
  }

  #bytesOf(row: number, place: number): number {
    return Math.ceil(this.#run.allocations[row]![0] * this.#ratio ** (this.#powers[place] ?? 0));
  }

  /** Every tensor of such a call but a convolution's weight begins with the batch, or a multiple of it. */
  #libraryCallOf(call: Run['calls'][number]): LibraryCall {
    const layoutOf = (number: number): Layout => {
      const [dtype, first = 1, ...rest] = this.#run.tensors[number]!;
      const isWeight = number === call.convolution?.tensors[1];
      return layoutFrom(dtype, [isWeight ? first : Math.ceil(first * this.#ratio), ...rest]);
    };
    return libraryCallOf(call, { layoutOf });
  }
}
