// The columns of `nvidia-smi --query-gpu` and `dmon`, and the names that people's own scripts give them.
import { blankSample, type GpuSample, type ThrottleReason } from '../../contract/sample';
import { cellError } from '../smi-query';
import { throttleReasons } from '../throttle';
import { QUANTITY, readNumber, UNKNOWN } from './cells';
import { readStamp, type Stamp } from './clock';
import { binaryUnit, UNIT_BYTES, type SizeUnit } from './sizes';

const MEMORY = '(?:mem|memory|vram|fb)';
const REASON = 'clocks(?:throttle|event)reasons';

/** Matched against a name's letters and digits, without its unit and without a leading "gpu". */
const NAMES = {
  date: 'date',
  time: '(?:date|wall|unix|iso|local|utc)?(?:time(?:stamp)?|ts)(?:utc|iso|unix|local)?|t|elapsed(?:time)?',
  index: '|index|idx|id|device',
  uuid: 'uuid',
  place: '(?:pci)?busid|serial',
  name: 'name',
  used: `${MEMORY}(?:used|usage)|used${MEMORY}?|fb`,
  free: `${MEMORY}free|free${MEMORY}?`,
  total: `${MEMORY}(?:total|max)|total${MEMORY}`,
  utilization: 'util(?:i[sz]ation)?(?:gpu)?|load|sm',
  temperature: 'g?temp(?:erature)?(?:gpu)?',
  power: 'pwr|power(?:draw(?:instant|average)?|used|usage)?',
  clock: 'pclk|clocks?(?:current)?(?:sm|gr|graphics)|smclock',
  reasons: `${REASON}active`,
  driverModel: 'drivermodelcurrent',
  pid: 'pid',
  idle: `${REASON}gpuidle`,
  'power-cap': `pviol|${REASON}swpowercap`,
  'software-thermal': `tviol|${REASON}swthermalslowdown`,
  'hardware-thermal': `${REASON}hwthermalslowdown`,
  'hardware-slowdown': `${REASON}hwslowdown`,
  'power-brake': `${REASON}hwpowerbrakeslowdown`,
};
type Field = keyof typeof NAMES;

const PATTERNS = Object.entries(NAMES).map(([field, name]) => [field as Field, new RegExp(`^(?:${name})$`)] as const);
const FLAGS = [
  'idle',
  'power-cap',
  'hardware-slowdown',
  'software-thermal',
  'hardware-thermal',
  'power-brake',
] as const satisfies ThrottleReason[];
const SIZES = ['used', 'free', 'total'] as const;
const MEASURES = [...SIZES, 'utilization', 'temperature', 'power', 'clock'] as const;
type Measure = (typeof MEASURES)[number];

const SIZE_UNIT = /^(?:[kmg]i?b|bytes?|b)$/;
const UNIT_WORD = /^(?:[kmg]i?b|bytes?|%|pct|percent|w|watts?|c|celsius|mhz|s|secs?|seconds|ms)$/;
const UNITS: Partial<Record<Measure, RegExp>> = {
  utilization: /^%$/,
  temperature: /^°?c$/,
  power: /^w$/,
  clock: /^mhz$/,
};

/** Which cell holds what. */
export class Columns {
  readonly names: readonly string[];
  readonly isDmon: boolean;
  readonly #places = new Map<Field, number>();
  readonly #units = new Map<Field, string | undefined>();
  readonly #givenUnit: SizeUnit | undefined;

  /** `givenUnit` is that of sizes, whatever their names say. */
  constructor(names: readonly string[], givenUnit?: SizeUnit) {
    this.names = names;
    this.#givenUnit = givenUnit;
    this.isDmon = names.some((name) => /^(?:sm|fb|pclk|pwr|gtemp|rxpci)$/i.test(name));
    names.forEach((name, place) => {
      const { field, unit } = identify(name);
      if (field === undefined || this.#places.has(field)) return;
      this.#places.set(field, place);
      this.#units.set(field, unit);
    });
  }

  /** One vague word such as "power" makes no header. */
  get areOfGpus(): boolean {
    const measures = MEASURES.filter((field) => this.has(field));
    const isNvidias = measures.some((field) => this.names[this.#places.get(field)!]!.includes('.'));
    return measures.length > 0 && (isNvidias || this.#places.size > 1);
  }

  get hasMeasure(): boolean {
    return MEASURES.some((field) => this.has(field));
  }

  get beginWithTime(): boolean {
    return this.#places.get('time') === 0 || this.#places.get('date') === 0;
  }

  has(field: Field): boolean {
    return this.#places.has(field);
  }

  /** Null where it is missing or unknown. */
  text(cells: readonly string[], field: Field): string | null {
    const cell = cells[this.#places.get(field) ?? -1];
    return cell === undefined || UNKNOWN.test(cell) ? null : cell;
  }

  stamp(cells: readonly string[]): Stamp | null {
    const [time, unit] = [this.text(cells, 'time') ?? '', this.#units.get('time')];
    if (unit === 'ms' && Number(time) < 1e11) return readStamp((Number(time) / 1000).toFixed(3));
    const countsSeconds = unit !== undefined || /elapsed|^t$/i.test(this.names[this.#places.get('time') ?? -1] ?? '');
    return readStamp(`${this.text(cells, 'date') ?? ''} ${time}`.trim(), !countsSeconds);
  }

  /** Of a size whose cell has none. */
  unitOf(field: Measure): SizeUnit {
    return this.#givenUnit ?? binaryUnit(this.#units.get(field) ?? 'm');
  }

  /** The name of the column of memory in use, if neither it, its cell nor nvidia-smi's habit tells the unit. */
  withoutUnit(cells: readonly string[]): string | null {
    const name = this.names[this.#places.get('used') ?? -1];
    if (name === undefined || this.#givenUnit || this.#units.get('used') || this.isDmon) return null;
    return !name.includes('.') && /\d$/.test(this.text(cells, 'used') ?? '') ? name : null;
  }

  /** Null unless the cells are a row of readings. `hasDecimalComma`: a point in a size then groups thousands. */
  read(cells: readonly string[], hasDecimalComma: boolean): GpuSample | null {
    const values: Partial<Record<Measure, number>> = {};
    let isBlank = true;
    for (const field of MEASURES) {
      isBlank &&= !cells[this.#places.get(field) ?? -1];
      const text = this.text(cells, field);
      if (text === null) continue;
      const value = (values[field] = this.#quantity(field, text, hasDecimalComma));
      if (!(Number.isFinite(value) && (value >= 0 || field === 'temperature'))) return null;
    }
    const { used, free, total, utilization = null, temperature = null, power = null, clock = null } = values;
    if (isBlank || (utilization ?? 0) > 100) return null;

    const sample = blankSample('nvidia-smi', 0, 0);
    sample.name = this.text(cells, 'name');
    sample.totalBytes = total ?? null;
    sample.usedBytes = used ?? (total === undefined || free === undefined ? null : Math.max(0, total - free));
    sample.freeBytes = free ?? null;
    sample.utilizationPercent = utilization;
    sample.temperatureC = temperature;
    sample.powerWatts = power;
    sample.smClockMHz = clock;
    sample.throttleReasons = this.#reasons(cells);
    if (used === undefined) sample.error = cellError(cells[this.#places.get('used') ?? -1] ?? '');
    return sample;
  }

  /** NaN if it is no number, or has another column's unit. */
  #quantity(field: Measure, text: string, hasDecimalComma: boolean): number {
    const [, digits, written] = QUANTITY.exec(text) ?? [];
    if (digits === undefined) return NaN;
    const unit = written!.toLowerCase();
    if (unit && !(UNITS[field] ?? SIZE_UNIT).test(unit)) return NaN;
    if (field in UNITS) return readNumber(digits, null);

    const scale = UNIT_BYTES[unit ? binaryUnit(unit) : this.unitOf(field)];
    const grouping = scale >= UNIT_BYTES.GB ? null : hasDecimalComma ? /^\d{1,3}[.,]\d{3}$/ : /^\d{1,3},\d{3}$/;
    return Math.round(scale * readNumber(digits, grouping));
  }

  #reasons(cells: readonly string[]): ThrottleReason[] | null {
    const mask = Number(this.text(cells, 'reasons') ?? NaN);
    if (mask >= 0) return throttleReasons(mask);
    const told = FLAGS.filter((flag) => this.text(cells, flag) !== null);
    if (told.length === 0) return null;
    return told.filter((flag) => {
      const text = this.text(cells, flag)!;
      // dmon gives the share of the time at the power cap, and for heat a flag.
      return /^(?:active|true)$/i.test(text) || Number(text) >= (flag === 'power-cap' ? 50 : 1);
    });
  }
}

function identify(name: string): { field: Field | undefined; unit: string | undefined } {
  const words = name.toLowerCase().match(/[a-z\d]+|%/g) ?? [];
  const unit = words.length > 1 && UNIT_WORD.test(words.at(-1)!) ? words.pop() : undefined;
  if (words.length === 0) return { field: undefined, unit };
  const core = words.join('').replace(/^gpu/, '');
  const [isSize, isShare] = [SIZE_UNIT.test(unit ?? ''), /^(?:%|p)/.test(unit ?? '')];
  // With no unit, as in dmon, "mem" is how busy the memory was.
  if (isSize && new RegExp(`^${MEMORY}$`).test(core)) return { field: 'used', unit };
  if (isShare && (core === '' || core === 'usage')) return { field: 'utilization', unit };
  const field = PATTERNS.find(([, pattern]) => pattern.test(core))?.[0];
  return { field: isShare && SIZES.some((size) => size === field) ? undefined : field, unit };
}
