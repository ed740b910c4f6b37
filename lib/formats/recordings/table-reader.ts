// The tables of plain `nvidia-smi`, from driver 3xx on. Widths vary, so cells are found by their bars.
import { blankSample, type GpuProcess, type GpuSample } from '../../contract/sample';
import { MiB } from '../../contract/units';
import type { Card, Given, LineReader, Sink } from './reader';
import { Rounds } from './rounds';

const TITLE = /^(\d{1,4})\.? +(.*?)(?: +(On|Off|WDDM|TCC|MCDM|N\/A|ERR!))?$/;
const BUS = /^[\da-f]{1,8}:[\da-f]{2}:[\da-f]{2}\.\d/i;
const MEMORY = /(?<!\d)(\d{1,9}) ?Mi?B \/ (\d{1,9}) ?Mi?B/;
const INSTANCE = /^(\d{1,4}) (\d{1,4}) (\d{1,4}) \d{1,4}$/;
const PROCESS = /^(\d{1,4}) (?:(?:N\/A|\d{1,4}) (?:N\/A|\d{1,4}) )?(\d{1,10}) (?:([CGM](?:\+[CG])?) )?(.*) (\S+)$/;

const MOST_PROCESSES = 1024;

export class TableReader implements LineReader {
  readonly #rounds: Rounds;
  /** Held until the table is over, because its processes come last. */
  #table: GpuSample[] = [];
  /** The GPU whose figures are on the next line. */
  #titled: GpuSample | null = null;
  /** Null once two GPUs have differed. */
  #card: Card | null | undefined;

  constructor(sink: Sink, given: Given) {
    this.#rounds = new Rounds(sink, given);
  }

  /** The model of all GPUs so far, if they are of one. */
  get card(): Card | undefined {
    return this.#card ?? undefined;
  }

  read(text: string): boolean {
    const line = text.trim();
    const cells = line.endsWith('|') ? line.replace(/\s+/g, ' ').split('|') : [];
    if (cells.length < 3) {
      if (/\d:\d\d:\d\d/.test(line) && !line.endsWith('+')) this.#endTable();
      this.#rounds.seeText(line);
      return false;
    }
    // A launcher's prefix, such as `name |`, comes before the table's own first bar.
    const own = cells.slice(1, -1).map((cell) => cell.trim());
    if (own[0] === '' && own.length > 1 && /\S/.test(cells[0]!)) own.shift();
    const [first = '', second = '', third = ''] = own;
    if (first.startsWith('NVIDIA-SMI')) this.#endTable();
    else if (BUS.test(second)) this.#readTitle(first);
    else if (this.#titled && own.length === 3) this.#readFigures(first, second, third);
    else if (own.length === 1) this.#readProcess(first);
    else this.#readInstance(first, second);
    return this.#table.length > 0 || this.#titled !== null;
  }

  end(): string | null {
    this.#endTable();
    return this.#rounds.end();
  }

  #readTitle(cell: string): void {
    const [, digits, name, mode] = TITLE.exec(cell) ?? [];
    if (digits === undefined) return;
    const index = Number(digits);
    if (this.#table.some((sample) => sample.index === index)) this.#endTable();
    if (mode === 'WDDM') this.#rounds.platform = 'windows';
    this.#titled = { ...blankSample('nvidia-smi', 0, index), name: name === 'ERR!' ? null : name! };
  }

  #readFigures(state: string, memory: string, load: string): void {
    const figure = (pattern: RegExp, cell: string): number | null => {
      const digits = pattern.exec(cell)?.[1];
      return digits === undefined ? null : Number(digits);
    };
    this.#table.push({
      ...this.#titled!,
      ...sizesIn(memory),
      utilizationPercent: figure(/^(\d{1,3}) ?%/, load),
      temperatureC: figure(/\b(\d{1,3}) ?C\b/, state),
      powerWatts: figure(/\b(\d{1,5}) ?W \//, state),
    });
    this.#titled = null;
    const { name, totalBytes } = this.#table.at(-1)!;
    if (this.#card === undefined && totalBytes) this.#card = { name, usableBytes: totalBytes };
    if (this.#card?.usableBytes !== totalBytes) this.#card = null;
  }

  /** Without privileges, a GPU in MIG mode shows memory only for its instances. */
  #readInstance(title: string, memory: string): void {
    const [, index, gpuInstance] = INSTANCE.exec(title) ?? [];
    const parent = this.#table.find((sample) => sample.index === Number(index));
    const id = `gpu${index}-mig${gpuInstance}`;
    if (!parent || this.#table.some((sample) => sample.id === id)) return;
    // An instance is smaller than its card, and the job may be on any.
    this.#card = null;
    const isWhole = !parent.id.includes('-');
    if (isWhole && parent.usedBytes !== null) return;
    if (isWhole) this.#table.splice(this.#table.indexOf(parent), 1);
    this.#table.push({ ...parent, id, processes: [], ...sizesIn(memory) });
  }

  #readProcess(cell: string): void {
    const [, index, pid, type = 'C', name, size] = PROCESS.exec(cell) ?? [];
    const sample = this.#table.find(({ id }) => id === `gpu${index}`);
    if (!sample) return;
    const usedBytes = /^\d{1,9}Mi?B$/.test(size!) ? parseInt(size!) * MiB : null;
    // Windows lists every program with a window as both, and with no size.
    const isGraphics = type === 'G' || (type === 'C+G' && usedBytes === null);
    const kind: GpuProcess['kind'] = isGraphics ? 'graphics' : type.startsWith('M') ? 'mps' : 'compute';
    if (sample.processes.length < MOST_PROCESSES)
      sample.processes.push({ pid: Number(pid), name: name!, kind, usedBytes });
  }

  #endTable(): void {
    for (const sample of this.#table.splice(0)) {
      const { id, index } = sample;
      this.#rounds.add('nvidia-smi-table', { sample, index, id, key: id, stamp: null, beginsBlock: false });
    }
    this.#titled = null;
  }
}

function sizesIn(cell: string): Partial<GpuSample> {
  const [, used, total] = MEMORY.exec(cell) ?? [];
  return used === undefined ? {} : { usedBytes: Number(used) * MiB, totalBytes: Number(total) * MiB };
}
