// A watcher that comes in the middle of a run, on a simulated clock.
import { once } from 'node:events';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { parseInput } from '../../lib/formats/recordings/own-lines';
import { Schedule } from '../../lib/watch/progress/schedule';
import { simulate } from '../support/simulation';
import { epochs, newLog, until } from './support';

const report = (passes: number) =>
  `${JSON.stringify({ watchgpu: 'probe', version: 1, pid: 7, steps: 9 * passes, passes, hasEnded: false, devices: [] })}\n`;

test.each([
  ['progress', epochs(1, 30), '', epochs(31, 31), epochs(32, 32)],
  ['probe', report(29), report(30), report(31), report(32)],
])('old epochs in %s count, but neither they nor the one under way set the pace', async (input, old, now, ...later) => {
  const endEpoch = jest.spyOn(Schedule.prototype, 'endEpoch');
  const [path, record] = [newLog(), newLog()];
  writeFileSync(path, old);
  const { nvml, watcher, events } = simulate(9000, { [input]: path, record });
  nvml.advance(1000);
  appendFileSync(path, now);
  await until(() => watcher.status()[0].epochsCompleted === 30);

  const paces = [];
  for (const [i, ms] of [2000, 600_000].entries()) {
    nvml.advance(ms);
    appendFileSync(path, later[i]);
    await once(watcher, 'epoch');
    paces.push((endEpoch.mock.contexts.at(-1) as Schedule).secondsPerEpoch);
  }
  await watcher.stop();
  expect(paces).toEqual([null, 600]);
  expect(events.epoch.map(({ completed }) => completed)).toEqual([31, 32]);
  const replayed = readFileSync(record, 'utf8').split('\n').map(parseInput);
  expect(JSON.stringify(replayed)).toContain('"isBacklog":true');
});
