// What can be done with a trace, with no Python. test/torch makes traces.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { estimate, plan, runJob, traceModel, WatchGpuError } from '../../lib';
import { OPTIMIZERS, PRECISIONS } from '../../lib/contract/job';
import { mockNvml } from '../../lib/testing';
import { cli } from '../support/cli';
import { simulate } from '../support/simulation';
import { measure } from '../support/traced';
import { saved } from '../watch/replay/texts';

const TEXT = readFileSync(join(__dirname, 'fixtures/trace-v1.json'), 'utf8');
const job = (batchSize: number, trace: object | string = JSON.parse(TEXT)) => ({ model: { trace }, batchSize });
const MAP_BYTES = 32 * 192 * 192 * 4;

test('version 1 opens, as an object and as saved text', () => {
  const result = estimate(job(1000));
  expect(result.parameters).toBe(32 * 27 + 32);
  // The backward pass holds the ReLU's output, its gradient and the convolution's, beside the images.
  expect(measure(job(1000)).peakBytes / (1000 * MAP_BYTES)).toBeCloseTo(3 + 3 / 32, 2);
  expect(estimate(job(1000, `\ufeff${JSON.stringify(JSON.parse(TEXT), null, 2).replaceAll('\n', '\r\n')}`))).toEqual(
    result,
  );
});

test('it serves every precision and optimizer', () => {
  const { allocatedBytes } = estimate(job(1000));
  for (const precision of PRECISIONS.slice(1))
    expect(estimate({ ...job(1000), precision }).allocatedBytes).toBeLessThan(0.7 * allocatedBytes);
  for (const optimizer of OPTIMIZERS)
    expect(estimate({ ...job(1), optimizer }).breakdown.optimizerBytes > 0).toBe(optimizer !== 'sgd');
});

test('it takes the image size that it was made at, and no other', () => {
  expect(estimate({ ...job(8), imageSize: 192 }).deviceBytes).toBe(estimate(job(8)).deviceBytes);
  expect(() => estimate({ ...job(8), imageSize: 384 })).toThrow(/trace again/);
});

test('plan, watchGpu and runJob take it', async () => {
  const { maxBatchSize } = plan(job(5000), { gpu: 'T4' });
  expect([0, 1].map((more) => estimate(job(maxBatchSize + more), { gpu: 'T4' }).verdict)).toEqual(['fits', 'tight']);
  const { nvml, events } = simulate(0, { job: job(5000) });
  nvml.advance(5000);
  expect(events['oom-risk']).toMatchObject([{ cause: 'capacity' }]);
  await expect(runJob({ command: 'true', job: job(5000), source: mockNvml() })).rejects.toMatchObject({
    code: 'never-fits',
  });
});

test.each([
  ['truncated', TEXT.slice(0, 2000), /cut short/],
  ['newer', TEXT.replace('"version":1', '"version":3'), /has version 3.*Update/],
  ['edited', TEXT.replace('"parameters":[0', '"parameters":[9999'), /parameters\[0\] is damaged/],
])('a %s trace is refused, by the library and the command', async (_, text, message) => {
  expect(() => estimate(job(1, text))).toThrow(message);
  expect(await cli(`estimate ${saved(text, 'net.json')} --batch-size 1`)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test.each([
  [{ traceEvents: [] }, /profiler's timeline/],
  [{ model_type: 'bert' }, /not written by `watchgpu trace`/],
  ['net.json', /not its name/],
])('%j is no trace', (trace, message) => {
  expect(() => estimate(job(1, trace))).toThrow(message);
});

test('any number changed gives an estimate or a clear error', () => {
  const numbers = [...TEXT.slice(0, TEXT.indexOf('"amp-fp16"')).matchAll(/(?<=[[,:])\d+/g)];
  const property = fc.property(fc.constantFrom(...numbers), fc.constantFrom(-1, 0, 3, 20, 1e15), (match, value) => {
    let outcome: unknown;
    try {
      outcome = estimate(
        job(8, TEXT.slice(0, match.index) + value + TEXT.slice(match.index + match[0].length)),
      ).deviceBytes;
    } catch (error) {
      outcome = error;
    }
    return Number.isFinite(outcome) || outcome instanceof WatchGpuError || outcome instanceof RangeError;
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('traceModel names a Python that is not there, and misuse', async () => {
  const inputs = [[3]];
  await expect(traceModel('net.py:build', { inputs, python: '/no/python' })).rejects.toThrow(
    /\/no\/python cannot be started/,
  );
  await expect(traceModel('net.py', { inputs })).rejects.toThrow(/such as "net.py:build"/);
  await expect(traceModel('net.py:build', { inputs: [[0]] })).rejects.toThrow(/inputs\[0\].shape/);
});
