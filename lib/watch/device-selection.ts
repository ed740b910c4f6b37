import * as v from 'valibot';
import { WatchGpuError } from '../contract/error';
import { numberIn } from '../contract/misuse';
import type { GpuSample } from '../contract/sample';

/** Indices as nvidia-smi shows them, or UUIDs. A GPU's index selects all of its MIG instances. */
export type DeviceSelectors = readonly (number | string)[];

const MOST_LISTED = 64;
const ACCEPTED = 'an array of one or more GPU indices or UUIDs';
const INDEX = numberIn({ min: 0, integer: true });
const UUID = v.custom((id) => typeof id === 'string' && id.trim() !== '', 'an index or a UUID');
const SELECTOR = v.lazy((selector) => (typeof selector === 'number' ? INDEX : UUID));

export const DEVICES = v.pipe(v.array(SELECTOR, ACCEPTED), v.nonEmpty(ACCEPTED));

export function selectDevices(
  samples: GpuSample[],
  selectors: DeviceSelectors | undefined,
): { selected: GpuSample[]; error: WatchGpuError | null } {
  if (selectors === undefined) return { selected: samples, error: null };
  const selected = samples.filter((sample) => selectors.some((selector) => matches(sample, selector)));
  const missing = selectors.find((selector) => !samples.some((sample) => matches(sample, selector)));
  if (missing === undefined) return { selected, error: null };
  const listed = samples.slice(0, MOST_LISTED).map((sample) => `${sample.index} (${sample.id})`);
  const known = listed.join(', ') + (samples.length > MOST_LISTED ? ` and ${samples.length - MOST_LISTED} more` : '');
  return {
    selected,
    error: new WatchGpuError('no-such-device', `There is no GPU ${JSON.stringify(missing)}. Choose from: ${known}.`),
  };
}

function matches({ id, index }: GpuSample, selector: number | string): boolean {
  return [id.toLowerCase(), String(index)].includes(String(selector).trim().toLowerCase());
}
