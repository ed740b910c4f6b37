// A table's figures as samples: in bytes, and each of one GPU.
import type { MemoryUnit } from '../../../contract/recording';
import { blankSample, type GpuSample, type SourceKind } from '../../../contract/sample';
import { MiB } from '../../../contract/units';
import { quote, type Card } from '../reader';
import { binaryUnit, UNIT_BYTES } from '../sizes';
import type { Reading, Readings } from './readings';

/** Under this share, rounding leaves the card's size in doubt. */
const LEAST_TELLING_PERCENT = 5;
/** A column that is vaguely named holds indices only if they stay under this, and come again. */
const MOST_VAGUE_INDEX = 16;

/** Gives each reading's `memory` in bytes, or as a `share`. Says what is wrong, if anything is. */
export function settleSizes(
  { all, memoryName, decimalMarks, hasDecimalPoint }: Readings,
  unit: MemoryUnit | undefined,
): string | null {
  for (const reading of all) {
    const { memory, doubtful } = reading;
    if (memory === undefined) continue;
    const own = reading.unit === undefined ? unit : reading.unit === '%' ? 'percent' : binaryUnit(reading.unit);
    if (own === undefined)
      return `does not say the unit of ${quote(memoryName!)}. Give it with --memory-unit (the option \`memoryUnit\`).`;
    if (own === 'percent') {
      reading.share = memory;
      delete reading.memory;
      continue;
    }
    const [scale, mark] = [UNIT_BYTES[own], doubtful?.at(-4) ?? ''];
    const isDecimal =
      !doubtful || decimalMarks.has(mark) || scale >= UNIT_BYTES.GB || (hasDecimalPoint && mark === '.');
    const groups = hasDecimalPoint || decimalMarks.size > 0 || scale < UNIT_BYTES.MB;
    if (!isDecimal && !groups) {
      return `has the size ${quote(doubtful)}, whose mark may be a decimal one or may group thousands. Save it with commas between the cells.`;
    }
    reading.memory = Math.round(scale * memory * (isDecimal ? 1 : 1000));
  }
  const share = highestShare(all) ?? 0;
  return share > 100
    ? `has a share of ${share}% of the card. Its figures were read as percent: give their unit with --memory-unit.`
    : null;
}

export function highestShare(readings: readonly Reading[]): number | null {
  const highest = readings.reduce((most, { share = -1 }) => Math.max(most, share), -1);
  return highest < 0 ? null : highest;
}

/** Takes a column such as `gpu` for the index, if its cells bear that out. */
export function settleIndices(readings: readonly Reading[]): void {
  const cells = new Set(readings.map(({ moment }) => moment.maybeIndex));
  const areIndices =
    cells.size < readings.length && [...cells].every((cell) => cell !== null && cell < MOST_VAGUE_INDEX);
  for (const reading of readings) reading.index ??= areIndices ? reading.moment.maybeIndex : 0;
}

/** `readings` are settled. */
export function sampler(
  readings: readonly Reading[],
  source: SourceKind,
  card: Card | undefined,
): (reading: Reading) => GpuSample {
  const hasSeveralHosts = readings.some(({ host }) => host !== readings[0]!.host);
  const idOf = ({ host, index }: Reading): string => `${hasSeveralHosts && host !== null ? `${host}/` : ''}gpu${index}`;
  // A size beside its share gives the card's, and the fullest reading gives it best.
  const fullest = new Map<string, { memory: number; share: number }>();
  for (const reading of readings) {
    const { memory, share = 0 } = reading;
    if (memory && share >= (fullest.get(idOf(reading))?.share ?? LEAST_TELLING_PERCENT))
      fullest.set(idOf(reading), { memory, share });
  }

  return (reading) => {
    const { host, memory, share, utilization = null } = reading;
    const sample = blankSample(source, 0, reading.index!, idOf(reading));
    if (hasSeveralHosts && host !== null) sample.host = host;
    const telling = fullest.get(sample.id);
    sample.totalBytes = telling ? MiB * Math.round((100 * telling.memory) / telling.share / MiB) : null;
    const cardBytes = sample.totalBytes ?? card?.usableBytes;
    sample.usedBytes = memory ?? (share === undefined || !cardBytes ? null : Math.round((share * cardBytes) / 100));
    sample.utilizationPercent = (utilization ?? 0) > 100 ? null : utilization;
    sample.temperatureC = reading.temperature ?? null;
    sample.powerWatts = reading.power ?? null;
    sample.smClockMHz = reading.clock ?? null;
    return sample;
  };
}
