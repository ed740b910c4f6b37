import { createHash } from 'node:crypto';
import type { Job } from '../../lib/contract/job';
import { estimate } from '../../lib/core';
import { findModel } from '../../lib/estimate/models';
import { setUp } from '../../lib/estimate/setup';
import { buildNetwork, countElements } from '../../lib/estimate/step/network';
import { measure, readFixture, type Traced } from '../support/traced';

const ROWS = readFixture<Traced & { trainableParameters: number; pathsDigest?: string }>('traced-tuning.jsonl');

function parametersOf(job: Job) {
  const { model, settings } = setUp(job, findModel(job.model));
  return buildNetwork(model, settings).graph.parameters;
}

function pathsDigestOf(job: Job): string {
  const sizes = new Map<string, number>();
  for (const parameter of parametersOf(job)) {
    sizes.set(parameter.path, (sizes.get(parameter.path) ?? 0) + countElements([parameter]));
  }
  const lines = [...sizes].map((entry) => entry.join(' ')).sort();
  return createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 16);
}

describe.each(ROWS.map((row) => [JSON.stringify(Object.values(row.job)), row] as const))('%s', (_, row) => {
  test('is as traced', () => {
    const measured = measure(row.job, { sumOfOutputs: (row.job.model as string).startsWith('yolo') });
    const trained = parametersOf(row.job).filter(({ needsGradient }) => needsGradient);
    expect([measured.parameters, countElements(trained)]).toEqual([row.parameters, row.trainableParameters]);
    expect(Math.abs(measured.forwardBytes / row.forwardBytes! - 1)).toBeLessThan(0.005);
    expect(Math.abs(measured.peakBytes / row.peakBytes! - 1)).toBeLessThan(0.02);
  });

  if (row.pathsDigest) test("has the real model's paths", () => expect(pathsDigestOf(row.job)).toBe(row.pathsDigest));
});

test('a layer that the model does not have cannot be frozen', () => {
  expect(() => parametersOf({ model: 'yolo11n', batchSize: 1, frozen: ['model.24'] })).toThrow(/frozen .*"model.24"/);
});

test('a convolutional network takes LoRA only if it has linear layers beside its head', () => {
  const caveatsOf = (model: string) => estimate({ model, batchSize: 1, imageSize: 64, lora: { rank: 8 } }).caveats;
  expect(['vgg11', 'resnet18'].map(caveatsOf)).toEqual([[], ['lora']]);
});
