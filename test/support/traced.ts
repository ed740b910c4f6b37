// Measures a built-in model the way that the fixtures' tracer measures the real one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Job } from '../../lib/contract/job';
import { Tape } from '../../lib/estimate/allocator/tape';
import { reduce } from '../../lib/estimate/graph/elementwise';
import type { Op } from '../../lib/estimate/graph/graph';
import { concat } from '../../lib/estimate/graph/layout';
import { findModel } from '../../lib/estimate/models';
import type { Model } from '../../lib/estimate/models/model';
import { setUp } from '../../lib/estimate/setup';
import { buildNetwork, countElements } from '../../lib/estimate/step/network';
import { TrainingLoop } from '../../lib/estimate/step/training-loop';

export interface Traced {
  job: Job;
  parameters: number;
  forwardBytes?: number;
  peakBytes?: number;
  stepPeakBytes?: number;
}

export function readFixture<Row>(name: string): Row[] {
  const lines = readFileSync(join(process.cwd(), 'test/estimate/fixtures', name), 'utf8').trim();
  return lines.split('\n').map((line) => JSON.parse(line));
}

/**
 * With `sumOfOutputs`, that stands in for the model's own loss. `withoutSoftmaxScratch` leaves out the temporary that
 * CUDA's softmax backward makes inside its kernel, where the tracer sees nothing.
 */
export function measure(job: Job, { sumOfOutputs = false, withoutSoftmaxScratch = false } = {}) {
  const model = findModel(job.model);
  const { settings, profile } = setUp({ batchSize: 1, ...(job as object), trainer: 'pytorch' } as Job, model);
  const network = buildNetwork(sumOfOutputs ? withSummedLoss(model) : model, settings);
  if (withoutSoftmaxScratch) for (const op of network.graph.ops.filter(savesOwnOutput)) op.backwardScratchBytes = 0;
  const [onePass, steps] = [new Tape(), new Tape()];
  const loopOn = (tape: Tape) => new TrainingLoop(tape, network, profile, { call() {} });

  const loop = loopOn(onePass);
  loop.load();
  loop.forward();
  const forwardBytes = onePass.liveBytes;
  loop.backward();
  loopOn(steps).train();
  const parameters = countElements(network.graph.parameters);
  return { parameters, forwardBytes, peakBytes: onePass.peakBytes, stepPeakBytes: steps.peakBytes };
}

/** Softmax, and activations such as ReLU, which have no temporary. */
function savesOwnOutput({ inputs, outputs, saves }: Op): boolean {
  return inputs.length === 1 && saves?.at(-1) === outputs[0];
}

function withSummedLoss(model: Model): Model {
  return {
    ...model,
    forward(graph) {
      const { outputs } = model.forward(graph);
      const sums = () => outputs.map((output) => reduce(output, [1]));
      return { outputs, loss: () => reduce(concat(sums(), 0)) };
    },
  };
}
