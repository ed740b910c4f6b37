// Which of a trace's recordings stands for a job.
import { PRECISIONS, type Precision } from '../../../contract/job';
import { outOfRange } from '../../../contract/misuse';
import { Graph } from '../../graph/graph';
import type { Settings } from '../../settings';
import type { Recording, TraceFile } from './format';

/** What changes the ops that a model runs. */
export type Variant = Pick<Recording, 'precision' | 'autocast' | 'isQuantized'>;

export function variantOf(settings: Settings): Variant {
  const { weightType, autocast } = new Graph(settings, true);
  const isHalf = weightType === 'half';
  return {
    // Sharding runs mixed precision on half-precision weights.
    precision: isHalf ? (settings.precision.replace('amp-', '') as Precision) : settings.precision,
    autocast: isHalf && autocast,
    isQuantized: autocast && settings.quantization !== null,
  };
}

/** Version 1 has one for each precision, with no paths or linear modules. */
export function recordingsOf(trace: TraceFile): Recording[] {
  if (trace.version !== 1) return trace.recordings;
  return PRECISIONS.flatMap((precision) => {
    const recording = trace.recordings[precision];
    return recording ? [{ ...recording, precision, autocast: false, isQuantized: false, paths: [], linears: [] }] : [];
  });
}

/** Those of the nearest variant, one for each range of lengths. */
export function nearestTo(settings: Settings, recordings: readonly Recording[]): Recording[] {
  const wanted = variantOf(settings);
  const distanceOf = ({ precision, autocast, isQuantized }: Variant): number =>
    (precision === wanted.precision ? 0 : precision === settings.precision ? 4 : Infinity) +
    2 * Number(autocast !== wanted.autocast) +
    Number(isQuantized !== wanted.isQuantized);
  const least = Math.min(...recordings.map(distanceOf));
  return least === Infinity ? [] : recordings.filter((recording) => distanceOf(recording) === least);
}

/** What the nearest variant lacks. */
export function shortfallsOf(settings: Settings, recordings: readonly Recording[]): string[] {
  const [wanted, found] = [variantOf(settings), nearestTo(settings, recordings)[0]];
  return [
    found && found.precision !== wanted.precision && 'half-precision weights under sharding',
    found?.precision === wanted.precision && found.autocast !== wanted.autocast && 'autocast on half-precision weights',
    found && found.isQuantized !== wanted.isQuantized && "the type of quantized layers' outputs",
  ].filter((shortfall) => typeof shortfall === 'string');
}

export function atLength(length: number | null, recordings: readonly Recording[]): Recording {
  const holds = ({ shortest = 1, longest = Infinity }: Recording): boolean =>
    length === null || (shortest <= length && length <= longest);
  const recording = recordings.find(holds);
  if (recording) return recording;
  const { shortest = 1, longest } = { ...recordings[0], longest: recordings.at(-1)!.longest };
  const accepted =
    shortest === longest
      ? `${shortest}, as this model's ops change with the length; trace again for another`
      : `at ${length! < shortest ? `least ${shortest}` : `most ${longest}, the positions that this model has learned`}`;
  throw outOfRange('sequenceLength', accepted, length);
}
