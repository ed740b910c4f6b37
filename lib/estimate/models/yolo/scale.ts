/** How one size of a family differs from the layer table that all sizes share. */
export interface Scale {
  channels(nominal: number): number;
  repeats(nominal: number): number;
}

export function scaleOf(depth: number, width: number, mostChannels = Infinity, channelStep = 8): Scale {
  return {
    channels: (nominal) => Math.ceil((Math.min(nominal, mostChannels) * width) / channelStep) * channelStep,
    repeats: (nominal) => (nominal > 1 ? Math.max(1, roundHalfToEven(nominal * depth)) : nominal),
  };
}

/** As Python's `round`. */
function roundHalfToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}
