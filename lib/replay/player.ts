// Text in, a recording out. A file is ours if its first JSON value is our header, and foreign otherwise.
import type { Recording } from '../contract/recording';
import { LineSplitter } from '../formats/lines';
import { JsonValues, LONGEST_VALUE } from '../formats/recordings/json-values';
import { versionOf } from '../formats/recordings/own-lines';
import { OwnReader } from '../formats/recordings/own-reader';
import { count, type Given } from '../formats/recordings/reader';
import { ForeignFile } from './foreign-file';
import { Replay, type Overrides } from './replay';

export type PlayOptions = Given & Overrides & { run?: number | undefined };

export class Player {
  readonly #opening: string;
  readonly #options: PlayOptions;
  readonly #lines = new LineSplitter((line) => this.#readLine(line), LONGEST_VALUE);
  readonly #json = new JsonValues((text) => this.#readJson(text));
  readonly #foreign: ForeignFile;
  #own: { replay: Replay; reader: OwnReader } | null = null;
  #hasSeenJson = false;

  /** `opening` is the start of the text, which is yet to be pushed. */
  constructor(opening: string, options: PlayOptions) {
    this.#opening = opening;
    this.#options = options;
    this.#foreign = new ForeignFile(options);
  }

  push(text: string): void {
    this.#lines.push(text);
  }

  /** A string says why there is no recording: the rest of "The file ...". */
  end(): Recording | string {
    this.#lines.endLine();
    this.#json.endValue();
    const own = this.#own;
    const result = own ? (own.reader.end() ?? own.replay.result()!) : this.#foreign.end(whyNotOurs(this.#opening));
    const { overlong } = this.#lines;
    if (overlong === 0) return result;
    const skipped = `Skipped ${count(overlong, 'line')} of over ${LONGEST_VALUE} characters.`;
    return typeof result === 'string' ? `${result} ${skipped}` : { ...result, notes: [...result.notes, skipped] };
  }

  #readLine(line: string): void {
    const isJson = this.#json.read(line);
    if (!this.#own) this.#foreign.readLine(line, isJson);
    else if (!isJson && line.trim() !== '') this.#own.reader.read(line);
  }

  #readJson(text: string): void {
    if (!this.#hasSeenJson && versionOf(text) !== null) {
      const replay = new Replay(this.#options);
      this.#own = { replay, reader: new OwnReader(replay, this.#options.run) };
    }
    this.#hasSeenJson = true;
    if (this.#own) this.#own.reader.read(text);
    else this.#foreign.readJson(text);
  }
}

function whyNotOurs(opening: string): string | null {
  if (/"run": ?"\w+",\s*"(?:seconds|samples)":/.test(opening))
    return 'is a part of a watchgpu recording, without its first line.';
  if (/^\{"type":"sample"/.test(opening)) return 'holds what --json prints. To replay a run, save it with --record.';
  return null;
}
