// Times as nvidia-smi, `date`, loggers and spreadsheets write them. Only the steps between them matter, so a date
// that can be read in two ways is kept in both.

export interface Stamp {
  /** Seconds under each reading: month first and day first, or a common and a leap year. NaN where one cannot be. */
  readings: readonly [number, number];
  /** After how long it starts again, where it lacks its year, date or hour. */
  period: number;
  isAbsolute: boolean;
}

export const [HOUR, DAY] = [3600, 86_400];
const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const MONTH = `(${MONTHS.join('|')})[a-z]{0,6}`;
/** 2001 to 2286, in seconds. */
const UNIX_TIMES = { from: 1e9, to: 1e10 };
/** A spreadsheet counts days from 1900: these are 2009 to 2064. */
const SERIAL_DAYS = { from: 40_000, to: 60_000, unixZero: 25_569 };

const TIME =
  /(?<![\d:])(\d\d?):(\d\d)(?::(\d\d))?([.,]\d{1,9})?(?: ?([ap])\.?m\b)?(?: ?([+-])(\d\d):?(\d\d)\b)?(?![\d:]\d)/i;
const YEAR_FIRST = /(?<!\d)((?:19|20)\d\d)(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)|(\d\d)(\d\d))(?!\d)/;
const YEAR_LAST = /(?<!\d)(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)/;
const NAMED = new RegExp(String.raw`\b(\d\d?)[-. ]{1,2}${MONTH}\b|\b${MONTH}\.? {1,2}(\d\d?)\b`, 'i');
const NO_YEAR = /(?<![\d/])(\d\d)[-/](\d\d) $/;

/** The first time in a short text. */
export function findStamp(text: string): Stamp | null {
  const time = TIME.exec(text);
  if (!time) return null;
  const [, first, second, third, fraction = '', half, sign, zoneHours, zoneMinutes] = time;
  const parts = Number(`0${fraction.replace(',', '.')}`);
  // A spreadsheet shows a time that has milliseconds as minutes and seconds, and saves what it shows.
  if (third === undefined && fraction) return certain(60 * Number(first) + Number(second) + parts, HOUR);

  const hours = half ? (Number(first) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(first);
  const zone = sign ? Number(`${sign}1`) * (HOUR * Number(zoneHours) + 60 * Number(zoneMinutes)) : 0;
  const seconds = HOUR * hours + 60 * Number(second) + Number(third ?? 0) + parts - zone;
  const date = findDate(text.slice(0, time.index), text.slice(time.index + time[0].length));
  if (!date || date.readings.every(Number.isNaN)) return certain(seconds, DAY);
  return { ...date, readings: [date.readings[0] + seconds, date.readings[1] + seconds] };
}

/** A whole cell or line, which may also be a number: Unix time, a spreadsheet's days, or seconds since the start. */
export function readStamp(text: string, mayBeDays = true): Stamp | null {
  if (!/^\d{1,19}(?:[.,]\d{1,20})?$/.test(text)) return findStamp(text);
  let value = Number(text.replace(',', '.'));
  if (mayBeDays && value > SERIAL_DAYS.from && value < SERIAL_DAYS.to && /[.,]\d{5}/.test(text)) {
    value = (value - SERIAL_DAYS.unixZero) * DAY;
  }
  while (value >= UNIX_TIMES.to) value /= 1000;
  return { readings: [value, value], period: 0, isAbsolute: value >= UNIX_TIMES.from };
}

function findDate(before: string, after: string): Stamp | null {
  const text = `${before} ${after}`;
  const iso = YEAR_FIRST.exec(text);
  if (iso) return dated(Number(iso[1]), Number(iso[2] ?? iso[4]), Number(iso[3] ?? iso[5]));

  const local = YEAR_LAST.exec(text);
  if (local) {
    const [first, second, year] = [Number(local[1]), Number(local[3]), 2000 + (Number(local[4]) % 100)];
    const dayFirst = midnight(year, second, first);
    const monthFirst = local[2] === '.' ? dayFirst : midnight(year, first, second);
    return { readings: [monthFirst, dayFirst], period: 0, isAbsolute: !(Math.abs(monthFirst - dayFirst) > 0) };
  }

  const named = NAMED.exec(text);
  if (named) {
    const month = MONTHS.indexOf((named[2] ?? named[3]!).toLowerCase()) + 1;
    return dated(Number(/\b20\d\d\b/.exec(text)?.[0]), month, Number(named[1] ?? named[4]));
  }
  const short = NO_YEAR.exec(before);
  return short && dated(NaN, Number(short[1]), Number(short[2]));
}

function dated(year: number, month: number, day: number): Stamp {
  if (Number.isNaN(year)) {
    const leapDay = month === 2 && day === 29;
    const readings = [leapDay ? NaN : midnight(2001, month, day), midnight(2004, month, day)] as const;
    return { readings, period: 365 * DAY, isAbsolute: false };
  }
  return { ...certain(midnight(year, month, day), 0), isAbsolute: true };
}

function certain(seconds: number, period: number): Stamp {
  return { readings: [seconds, seconds], period, isAbsolute: false };
}

/** Unix time. With years that begin in March, the leap day comes last and the months' lengths repeat. */
function midnight(year: number, month: number, day: number): number {
  if (month < 1 || month > 12 || day < 1 || day > 31) return NaN;
  const years = month > 2 ? year : year - 1;
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  return DAY * (365 * years + leapDays + Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 719_469);
}

/** The shortest step forward that any reading allows; negative if there is none. */
export function secondsBetween(earlier: Stamp, later: Stamp): number {
  const steps = later.readings.map((seconds, i) => {
    const step = seconds - earlier.readings[i]!;
    return step < -later.period / 2 ? step + later.period : step;
  });
  const forward = steps.filter((step) => step >= 0);
  if (later.period !== earlier.period) return -Infinity;
  return forward.length > 0 ? Math.min(...forward) : (steps.find((step) => step < 0) ?? -Infinity);
}

/** Several writers of one file can be out of order by this much. */
const JITTER_SECONDS = 0.9;

/** Seconds since the first stamp. It never goes back. */
export class Clock {
  /** Milliseconds since the epoch, if the first stamp tells. */
  readonly startTime: number | null;
  readonly steps = { forward: 0, back: 0 };
  #latest: Stamp;
  #lastStep = 0;
  #seconds = 0;

  constructor(first: Stamp) {
    this.#latest = first;
    this.startTime = first.isAbsolute ? Math.round(1000 * first.readings.find(Number.isFinite)!) : null;
  }

  advance(stamp: Stamp | null): number {
    const step = stamp === null ? 0 : secondsBetween(this.#latest, stamp);
    if (step > 0 || step < -JITTER_SECONDS) {
      this.steps[step > 0 ? 'forward' : 'back']++;
      if (step > 0) this.#lastStep = step;
      this.#seconds += this.#lastStep;
      this.#latest = stamp!;
    }
    return Math.round(1000 * this.#seconds) / 1000;
  }
}
