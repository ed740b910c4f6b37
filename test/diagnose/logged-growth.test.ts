// All logs but the fixture are simulated.
import { diagnose } from '../../lib/core';
import type { RunReport } from '../../lib/index';
import { seeded } from '../forecast/simulated-runs.cjs';
import { fixture, torchOom, yoloRows } from './logs';

const ramp = (count: number, from: number, step: number) =>
  Array.from({ length: count }, (_, i) => Number((from + i * step).toFixed(2)));
const LARGE_REQUEST = torchOom({ requested: 7, allocated: 9, reserved: 9.4, free: 4.6 });

test.each([
  ['a few epochs', [9, 9.1, 9.2, 9.3, 9.4]],
  ['a long trend', ramp(40, 9, 0.01)],
])('growth over %s is not the cause of a request that would have failed without it', (_, sizes) => {
  expect(diagnose(yoloRows(sizes) + LARGE_REQUEST).cause).toBe('capacity');
  expect(diagnose(yoloRows(sizes) + torchOom()).cause).toBe('creep');
});

test('creep is certain only with a trend and with figures that it explains', () => {
  const certainty = (sizes: number[], oom: string) => {
    const { cause, isCertain } = diagnose(yoloRows(sizes) + oom);
    return [cause, isCertain];
  };
  expect(certainty(ramp(30, 9, 0.15), torchOom())).toEqual(['creep', true]);
  expect(certainty(ramp(5, 9, 1), torchOom())).toEqual(['creep', false]);
  expect(certainty(ramp(30, 9, 0.15), 'RuntimeError: CUDA error: out of memory')).toEqual(['creep', false]);
});

test("the watcher's warning of creep does not explain a failure with much of the card free", () => {
  const risks = [{ id: 'gpu0', cause: 'creep', message: 'It grows.', remedies: [] }];
  const report = { devices: [{ id: 'gpu0', level: 'warning' }], risks } as unknown as RunReport;
  expect(diagnose(LARGE_REQUEST, { report }).cause).toBe('capacity');
  expect(diagnose(torchOom(), { report }).cause).toBe('creep');
});

test('a log that only rises is creep, uncertainly', () => {
  expect(diagnose(fixture('logs/24-creep.log'))).toMatchObject({ cause: 'creep', isCertain: false });
});

test('a leak is seen through noise, and noise alone is none', () => {
  for (let seed = 1; seed <= 20; seed++) {
    const random = seeded(seed);
    const noisy = (step: number) =>
      yoloRows(ramp(60, 9, step).map((size) => Number((size + 0.4 * random()).toFixed(2))));
    expect(diagnose(noisy(0.07) + torchOom()).cause).toBe('creep');
    expect(diagnose(noisy(0) + torchOom()).cause).toBe('capacity');
  }
});
