// Gathers the rows of nvidia-smi or gpustat into rounds, one row for each GPU.
import type { RecordingFormat } from '../../contract/recording';
import type { GpuSample } from '../../contract/sample';
import type { Platform } from '../../contract/source';
import { readStamp, secondsBetween, type Stamp } from './clock';
import { guessGpuCount, type Row } from './gpu-count';
import { Playback } from './playback';
import { count, type Given, type Sink } from './reader';
import type { SizeUnit } from './sizes';
import { StrayTimes } from './stray-times';

/** The number of GPUs, and whether there is a clock, are decided on this many. */
const OPENING_ROWS = 2048;
const LONGEST_DATE_LINE = 120;
const DMON_WITHOUT_MEMORY = 'dmon\'s "mem" is how busy the memory was. "dmon -s pucvm" adds "fb", the memory used.';

type TimedRow = Row & { dateAbove: Stamp | null };

export class Rounds {
  platform: Platform | null = null;
  readonly #sink: Sink;
  readonly #given: Given;
  readonly #indices = new Map<string, number>();
  readonly #round = new Map<string, GpuSample>();
  /** Where only their times tell GPUs apart, a stray one would put them out of step. */
  readonly #times = new StrayTimes<TimedRow>((row, stamp) => this.#take(stamp ? Object.assign(row, { stamp }) : row));
  #format: RecordingFormat = 'nvidia-smi-query';
  #opening: TimedRow[] = [];
  #dateLine: string | null = null;
  #playback: Playback | null = null;
  #gpuCount = 1;
  #rounds = 0;
  #roundStamp: Stamp | null = null;
  #latest: Stamp | null = null;
  #pauseSeconds = 0;

  constructor(sink: Sink, given: Given) {
    this.#sink = sink;
    this.#given = given;
  }

  /** A line between rows may be the output of `date`. */
  seeText(line: string): void {
    if (line.length <= LONGEST_DATE_LINE && /\d:\d\d:\d\d|^\d{10}/.test(line)) this.#dateLine = line;
  }

  add(format: RecordingFormat, row: Row): void {
    const dateAbove = this.#dateLine === null || row.stamp ? null : readStamp(this.#dateLine);
    const timed = Object.assign(row, { dateAbove });
    this.#dateLine = null;
    if (!this.#playback) this.#format = format;
    this.#times.add(timed, row.key === null ? row.stamp : null);
  }

  /** Says what is wrong, if anything is. `unit` is what sizes were read in, where the file leaves that open. */
  end(unit?: SizeUnit): string | null {
    this.#times.end(this.#sink);
    if (!this.#playback && this.#opening.length === 0) return null;
    if (!this.#playback) this.#begin();
    this.#endRound();
    return this.#playback!.end(unit);
  }

  #take(row: TimedRow): void {
    if (this.#playback) this.#place(row);
    else if (this.#opening.push(row) === OPENING_ROWS) this.#begin();
  }

  #begin(): void {
    const [rows, { gpuCount }] = [this.#opening, this.#given];
    const keys = new Set(rows.map(({ key }) => key));
    this.#gpuCount = keys.has(null) ? (gpuCount ?? guessGpuCount(rows)) : keys.size;
    if (keys.has(null) && gpuCount === undefined && (this.#gpuCount > 1 || rows[0]!.stamp === null)) {
      const gpus = count(this.#gpuCount, 'GPU');
      this.#sink.note(`No column tells GPUs apart. The rows were read as ${gpus}; --gpu-count overrides that.`);
    }

    const stamps = rows.flatMap(({ stamp, dateAbove }) => stamp ?? dateAbove ?? []);
    const rounds = Math.ceil(rows.length / this.#gpuCount);
    const moves = rounds === 1 || stamps.some((stamp) => secondsBetween(stamps[0]!, stamp) !== 0);
    this.#playback = new Playback(this.#sink, this.#given, {
      format: this.#format,
      memory: 'device',
      hasClock: 2 * stamps.length >= rounds && moves,
      hasProgress: false,
      platform: this.platform,
      whyNoMemory: this.#format === 'nvidia-smi-dmon' ? DMON_WITHOUT_MEMORY : undefined,
    });
    this.#opening = [];
    for (const row of rows) this.#place(row);
  }

  #place(row: TimedRow): void {
    if (this.#beginsRound(row)) this.#endRound();
    if (this.#round.size === 0) this.#roundStamp = row.stamp ?? row.dateAbove;
    const { sample, key } = row;
    if (key !== null && row.index === null && !this.#indices.has(key)) this.#indices.set(key, this.#indices.size);
    sample.index = row.index ?? (key === null ? this.#round.size : this.#indices.get(key)!);
    sample.id = row.id ?? `gpu${sample.index}`;
    this.#round.set(key ?? sample.id, sample);
  }

  #beginsRound({ key, stamp, beginsBlock }: Row): boolean {
    if (key !== null) return this.#round.has(key);
    // After a torn round, the pause before the next puts the GPUs back in step.
    const gap = stamp && this.#latest ? secondsBetween(this.#latest, stamp) : 0;
    const isFull = this.#round.size >= this.#gpuCount;
    const isAfterPause = this.#pauseSeconds > 0 && gap > 0.8 * this.#pauseSeconds;
    this.#latest = stamp;
    if (isFull && this.#rounds === 0) this.#pauseSeconds = this.#given.gpuCount === undefined ? gap : 0;
    return isFull || beginsBlock || isAfterPause;
  }

  #endRound(): void {
    if (this.#round.size === 0) return;
    this.#playback!.add({ samples: [...this.#round.values()], stamp: this.#roundStamp });
    this.#round.clear();
    this.#rounds++;
  }
}
