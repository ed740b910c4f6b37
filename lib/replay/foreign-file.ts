// A file that another program wrote. Files mix formats, as a job's output with one nvidia-smi table above it does, so
// each reader sees the lines that the ones before it leave, and the best evidence wins.
import type { Recording } from '../contract/recording';
import { LONGEST_LINE } from '../formats/lines';
import { ColumnReader } from '../formats/recordings/column-reader';
import { ExportReader } from '../formats/recordings/exports/export-reader';
import { GpustatReader } from '../formats/recordings/gpustat-reader';
import type { Given, LineReader } from '../formats/recordings/reader';
import { TableReader } from '../formats/recordings/table-reader';
import { TrainerReader } from '../formats/recordings/trainer-reader';
import { bestEvidence, type Evidence } from './evidence';
import { Replay, type Overrides } from './replay';

const UNKNOWN =
  "has no readings in a known format. Replay reads nvidia-smi as CSV, tables or dmon, gpustat, W&B's system metrics, the logs of trainers, and what --record writes. For other CSV or JSON, give --memory-column.";
const OUT_OF_MEMORY =
  'The log has an out-of-memory error, whose figures were left out. "watchgpu diagnose" reads them.';

export class ForeignFile {
  readonly #entries: { replay: Replay; reader: LineReader }[] = [];
  readonly #exports: ExportReader | undefined;
  readonly #gpustat: GpustatReader | undefined;
  #hasRunOut = false;

  constructor(options: Given & Overrides) {
    const add = <Reader extends LineReader>(create: (replay: Replay) => Reader): Reader => {
      const replay = new Replay(options);
      const reader = create(replay);
      this.#entries.push({ replay, reader });
      return reader;
    };
    // What the user says of the columns is not overruled by a header.
    const isNamed = options.memoryColumn !== undefined;
    if (isNamed || options.columns === undefined) this.#exports = add((replay) => new ExportReader(replay, options));
    if (isNamed) return;
    this.#gpustat = add((replay) => new GpustatReader(replay, options));
    const tables = add((replay) => new TableReader(replay, options));
    add((replay) => new ColumnReader(replay, options));
    add((replay) => new TrainerReader(replay, options, () => tables.card));
  }

  /** A line of JSON also comes to `readJson`, as a part of its value. */
  readLine(line: string, isJson: boolean): void {
    this.#hasRunOut ||= line.includes('CUDA out of memory');
    this.#entries.some(
      ({ reader }) => (reader === this.#exports ? !isJson : line.length <= LONGEST_LINE) && reader.read(line),
    );
  }

  readJson(text: string): void {
    if (!this.#gpustat?.readJson(text)) this.#exports?.readJson(text);
  }

  /** A string says why there is no recording. `likelyCause` is that, if no reader has found anything. */
  end(likelyCause: string | null): Recording | string {
    const ended = this.#entries.map(({ replay, reader }) => ({
      problem: reader.end(),
      recording: replay.result(),
      ...replay.readings,
    }));
    const found = ended.filter((entry): entry is typeof entry & Evidence => entry.all > 0);
    const hint = this.#exports?.hint ?? null;
    // An export is refused before any of it is played, and other readers would only guess at it.
    const refusal = this.#exports?.hasReadings ? ended[0]!.problem : null;
    if (refusal !== null) return refusal;
    if (found.length === 0) {
      return likelyCause ?? [ended.find(({ problem }) => problem)?.problem ?? UNKNOWN, hint].filter(Boolean).join(' ');
    }
    const { best, notes } = bestEvidence(found);
    if (hint !== null && best.momentsOfMemory === 0) notes.push(hint);
    if (this.#hasRunOut) notes.push(OUT_OF_MEMORY);
    return best.problem ?? { ...best.recording, notes: [...best.recording.notes, ...notes] };
  }
}
