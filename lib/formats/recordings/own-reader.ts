// Reads our own recordings. Runs may follow each other, or be interleaved where two watchers share a file.
import { parseHeader, parseInput, RECORDING_VERSION, versionOf } from './own-lines';
import { count, type RunSink, type Sink } from './reader';

/** A run that was killed never says that it is over. */
const MOST_OPEN_RUNS = 64;

export class OwnReader {
  readonly #sink: Sink;
  readonly #wanted: number | undefined;
  /** By run, the one that has been silent longest first. Null for a run that is not wanted. */
  readonly #open = new Map<string, RunSink | null>();
  readonly #seen = { runs: 0, replayed: 0, unfinished: 0, damaged: 0, newerVersion: 0 };

  /** `wanted` counts runs from 1. Default: all. */
  constructor(sink: Sink, wanted: number | undefined) {
    this.#sink = sink;
    this.#wanted = wanted;
  }

  /** Takes the text of one JSON value, or a line that belongs to none. */
  read(text: string): void {
    const version = versionOf(text);
    if (!(version === null ? this.#readInput(text) : this.#readHeader(text, version))) this.#seen.damaged++;
  }

  /** Says what is wrong, if the file cannot be replayed. */
  end(): string | null {
    for (const run of [...this.#open.keys()]) this.#abandon(run);
    const { runs, replayed, unfinished, damaged, newerVersion } = this.#seen;
    const newer = `is of version ${newerVersion}, and this watchgpu reads up to ${RECORDING_VERSION}. Update watchgpu.`;
    if (replayed === 0 && runs < (this.#wanted ?? 0)) return `has ${count(runs, 'run')}, so no run ${this.#wanted}.`;
    if (replayed === 0) return newerVersion > 0 ? newer : 'has a damaged header, so its lines cannot be replayed.';

    if (newerVersion > 0) this.#sink.note(`A run was left out, because it ${newer}`);
    else if (damaged > 0) this.#sink.note(`Skipped ${count(damaged, 'cut or damaged line')}.`);
    if (replayed > 1) this.#sink.note(`The file holds ${replayed} runs, each judged by itself. --run picks one.`);
    if (unfinished > 0) this.#sink.note(`In ${count(unfinished, 'run')}, the watcher was killed or is still running.`);
    return null;
  }

  #readHeader(line: string, version: number): boolean {
    const isWanted = ++this.#seen.runs === (this.#wanted ?? this.#seen.runs);
    if (version > RECORDING_VERSION && isWanted) this.#seen.newerVersion = version;
    const header = version > RECORDING_VERSION ? null : parseHeader(line);
    if (header === null) return false;

    const { run, ...settings } = header;
    this.#abandon(run);
    if (this.#open.size === MOST_OPEN_RUNS) this.#abandon(this.#open.keys().next().value!);
    const start = { ...settings, format: 'watchgpu', axis: 'seconds', memory: 'device' } as const;
    this.#open.set(run, isWanted ? this.#sink.beginRun(start) : null);
    if (isWanted) this.#seen.replayed++;
    return true;
  }

  #readInput(line: string): boolean {
    const parsed = parseInput(line);
    const run = parsed === null ? undefined : this.#open.get(parsed.run);
    if (parsed === null || run === undefined) return false;
    run?.take(parsed.seconds, parsed.input);
    this.#open.delete(parsed.run);
    if (parsed.input.type === 'end') run?.close();
    else this.#open.set(parsed.run, run);
    return true;
  }

  #abandon(name: string): void {
    const run = this.#open.get(name);
    this.#open.delete(name);
    if (!run) return;
    run.close();
    this.#seen.unfinished++;
  }
}
