// gpustat's text and its --json. Its MB is a MiB. It does not tell compute from graphics, so its processes are not read.
import * as v from 'valibot';
import { blankSample, type GpuSample } from '../../contract/sample';
import { AMOUNT, COUNT, parseJson, TEXT } from '../../contract/schemas';
import { MiB } from '../../contract/units';
import { findStamp, readStamp, type Stamp } from './clock';
import { count, type Given, type LineReader, type Sink } from './reader';
import { Rounds } from './rounds';

/** The index, the name unless --gpuname-width is 0, the state, and the memory used and in all. */
const GPU = /\[(\d{1,3})\] (?:([^|[\]]{0,80})\|)?([^|]{1,120})\| {0,8}(\d{1,9}|\?\?) \/ {0,8}(\d{1,9}|\?\?) MB/;
/** The degree sign has been an apostrophe, and does not survive every encoding. */
const TEMPERATURE = /^ {0,8}(\d{1,3})[^\d,]{0,4}C/;
/** The fan's share comes before it, and those of the encoder and decoder after it in brackets. */
const UTILIZATION = /(?<![\d?])(\d{1,3}|\?\?) ?%(?!, {0,8}[\d?]{1,3} ?%)/;
const POWER = /%\)?, {1,8}(\d{1,5})(?: \/| W| *$)/;
/** The machine, the time and the driver. The first and the last can look like dates. */
const HEADER = /^([a-z\d][\w.-]{0,252}) {2,80}(\S.{0,40}\d:\d\d:\d\d.{0,24}?)(?: {2,8}(?:\d{3}\.[\d.]{1,12}|None))?$/i;

const LONGEST_HEADER = 400;

const FIGURE = v.nullish(AMOUNT, null);
const QUERY = v.object({
  hostname: v.nullish(TEXT, null),
  query_time: v.nullish(v.union([TEXT, AMOUNT]), ''),
  gpus: v.array(
    v.object({
      index: COUNT,
      uuid: v.nullish(TEXT, null),
      name: v.nullish(TEXT, null),
      'memory.used': v.nullable(AMOUNT),
      'memory.total': FIGURE,
      'utilization.gpu': FIGURE,
      'temperature.gpu': FIGURE,
      'power.draw': FIGURE,
    }),
  ),
});

export class GpustatReader implements LineReader {
  readonly #sink: Sink;
  readonly #rounds: Rounds;
  #header: { host: string | null; stamp: Stamp | null } = { host: null, stamp: null };
  #firstHost: string | null = null;
  #lineAbove = '';
  #hasJson = false;
  #damaged = 0;

  constructor(sink: Sink, given: Given) {
    this.#sink = sink;
    this.#rounds = new Rounds(sink, given);
  }

  read(text: string): boolean {
    // A log that was copied from a web page has no-break spaces.
    const line = text.replaceAll('\u00a0', ' ');
    const match = line.includes(' MB') ? GPU.exec(line) : null;
    if (match === null) {
      if (/\d:\d\d:\d\d|^\d{10}/.test(line) && !/[├└]/.test(line)) this.#lineAbove = line;
      return false;
    }
    const [, index, name, state = '', used, total] = match;
    if (this.#lineAbove !== '') this.#readHeader(this.#lineAbove.trim());
    this.#lineAbove = '';
    const sample = blankSample('nvml', 0, Number(index));
    sample.name = name?.trim() || null;
    sample.usedBytes = mebibytes(figure(used));
    sample.totalBytes = mebibytes(figure(total));
    sample.temperatureC = figure(TEMPERATURE.exec(state)?.[1]);
    sample.utilizationPercent = figure(UTILIZATION.exec(state)?.[1]);
    sample.powerWatts = figure(POWER.exec(state)?.[1]);
    // A script may put the time before each line.
    const stamp = findStamp(line.slice(0, Math.min(match.index, LONGEST_HEADER))) ?? this.#header.stamp;
    this.#add('gpustat', sample, this.#header.host, stamp, null);
    return true;
  }

  /** True if the value is gpustat's. */
  readJson(text: string): boolean {
    const query = text.includes('"gpus"') ? v.safeParse(QUERY, parseJson(text)) : null;
    if (!query?.success) {
      this.#damaged += Number(this.#hasJson || (query !== null && text.includes('"query_time"')));
      return false;
    }
    const { hostname, query_time: time, gpus } = query.output;
    const stamp = readStamp(`${time}`.slice(0, LONGEST_HEADER));
    for (const gpu of gpus) {
      const sample = blankSample('nvml', 0, gpu.index);
      sample.name = gpu.name;
      sample.usedBytes = mebibytes(gpu['memory.used']);
      sample.totalBytes = mebibytes(gpu['memory.total']);
      sample.temperatureC = gpu['temperature.gpu'];
      sample.utilizationPercent = gpu['utilization.gpu'];
      sample.powerWatts = gpu['power.draw'];
      this.#add('gpustat-json', sample, hostname, stamp, gpu.uuid);
    }
    return (this.#hasJson = true);
  }

  end(): string | null {
    if (this.#hasJson && this.#damaged > 0)
      this.#sink.note(`Skipped ${count(this.#damaged, 'cut or damaged reading')}.`);
    const isAllDamaged = !this.#hasJson && this.#damaged > 0;
    return (
      this.#rounds.end() ??
      (isAllDamaged ? "has gpustat's JSON, but each reading is cut or has text for a figure." : null)
    );
  }

  /** With --no-header, the line above may be the output of `date`. */
  #readHeader(line: string): void {
    if (line.length > LONGEST_HEADER) return;
    const [, host = null, time = line] = HEADER.exec(line) ?? [];
    this.#header = { host, stamp: readStamp(time) };
  }

  #add(
    format: 'gpustat' | 'gpustat-json',
    sample: GpuSample,
    host: string | null,
    stamp: Stamp | null,
    uuid: string | null,
  ): void {
    this.#firstHost ??= host;
    // One file may gather several machines, each with a GPU 0.
    if (host !== null && host !== this.#firstHost) sample.host = host;
    const id = uuid ?? (sample.host === undefined ? sample.id : `${host}/${sample.id}`);
    this.#rounds.add(format, { sample, index: sample.index, id, key: id, stamp, beginsBlock: false });
  }
}

function figure(text: string | undefined): number | null {
  return text === undefined || text === '??' ? null : Number(text);
}

function mebibytes(amount: number | null): number | null {
  return amount === null ? null : Math.round(amount * MiB);
}
