// The system metrics of Weights & Biases, as its charts export them, its API returns them and wandb-events.jsonl holds them.
import type { Measure, Vocabulary } from './record';

/** Its `memory` is how busy the memory was, and is not read. */
const MEASURES: Record<string, Measure> = {
  memoryallocatedbytes: 'memory',
  memoryallocated: 'share',
  gpu: 'utilization',
  temp: 'temperature',
  powerwatts: 'power',
  smclock: 'clock',
};

/** Cheap enough for every line of a log. */
export const MAY_BE_WANDB = /gpu[._/](?:process[._/])?\d/i;
/**
 * A chart puts the run's name first, and adds the extremes of what it merged. `process` repeats the figures of a GPU
 * that the run was on. `/l:` labels one of several machines that share a run.
 */
const KEY =
  /^(?:(.+) - )?(?:[\w.]{0,40}system(?:_?metrics)?[._/]){0,2}gpu[._/](?:process[._/])?(\d{1,3})[._/]([a-z]+)(?:\/l:(.+?))?(__MIN|__MAX)?$/i;
const AVERAGED = 'W&B samples seconds apart and may average, so a brief spike or stall does not show.';

export const wandb: Vocabulary = {
  format: 'wandb',
  meaningOf(name) {
    const [, run, index, metric = '', label, extreme] = KEY.exec(name) ?? [];
    const measure = Object.hasOwn(MEASURES, metric.toLowerCase()) ? MEASURES[metric.toLowerCase()]! : null;
    if (measure === null) return null;
    if (extreme && !(/max/i.test(extreme) && (measure === 'memory' || measure === 'share'))) return null;
    return { measure, host: [run, label].filter(Boolean).join(', ') || null, index: Number(index) };
  },
  describe: () => ({ unit: 'bytes', memory: 'device', caveats: [AVERAGED] }),
};
