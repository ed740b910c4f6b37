import { checkArray, checkOneOf, CHECKED_LATER, checkOptions, numberIn } from '../contract/misuse';
import { THROTTLE_REASONS, type ThrottleReason } from '../contract/sample';

/** What is left out reads as unknown. */
export interface MockLoad {
  utilizationPercent?: number;
  temperatureC?: number;
  powerWatts?: number;
  throttleReasons?: readonly ThrottleReason[];
}

/** A function is called for each sample, with the milliseconds since it was set. */
export type LoadScript = MockLoad | ((elapsedMs: number) => MockLoad);

export const LOAD_OPTIONS = {
  utilizationPercent: numberIn({ min: 0, max: 100 }),
  temperatureC: numberIn({}),
  powerWatts: numberIn({ min: 0 }),
  throttleReasons: CHECKED_LATER,
};

/** Returns a copy. */
export function checkLoad(load: MockLoad): MockLoad {
  checkOptions('setLoad', load, LOAD_OPTIONS);
  const { throttleReasons } = load;
  if (throttleReasons === undefined) return { ...load };
  checkArray('throttleReasons', throttleReasons, {});
  for (const reason of throttleReasons) checkOneOf('throttleReasons', reason, THROTTLE_REASONS);
  return { ...load, throttleReasons: [...throttleReasons] };
}
