// Against real PyTorch, PEFT and bitsandbytes on the CPU. fixtures/README.md has the method.
import type { Job } from '../../lib/contract/job';
import { Tape } from '../../lib/estimate/allocator/tape';
import { findModel } from '../../lib/estimate/models';
import { setUp } from '../../lib/estimate/setup';
import { buildNetwork } from '../../lib/estimate/step/network';
import { TrainingLoop } from '../../lib/estimate/step/training-loop';
import { readFixture } from '../support/traced';

interface Row {
  job: Job;
  weightsBytes: number;
  forwardBytes?: number;
  stepPeakBytes?: number;
  glooPeakBytes?: number;
}

function simulate(job: Job) {
  const { model, settings, profile } = setUp(job, findModel(job.model));
  const network = buildNetwork(model, settings);
  const [onePass, steps] = [new Tape(), new Tape()];
  const loop = new TrainingLoop(onePass, network, profile, { call() {} });
  loop.load();
  const loadedBytes = onePass.liveBytes;
  loop.forward();
  new TrainingLoop(steps, network, profile, { call() {} }).train();
  return { loadedBytes, forwardBytes: onePass.liveBytes, stepPeakBytes: steps.peakBytes };
}

const ROWS = readFixture<Row>('real-cpu.jsonl').map((row) => ({
  ...row,
  title: JSON.stringify({ ...row.job, model: undefined }),
}));
const errorOf = (bytes: number, real: number) => Math.abs(bytes / real - 1);

test.each(ROWS.filter(({ job }) => !job.sharding))('$title', ({ job, weightsBytes, forwardBytes, stepPeakBytes }) => {
  const simulated = simulate(job);
  // DDP's buckets are as large as the weights.
  expect(errorOf(simulated.loadedBytes, weightsBytes * (job.gpus ? 2 : 1))).toBeLessThan(0.001);
  const error = forwardBytes
    ? errorOf(simulated.forwardBytes, forwardBytes)
    : errorOf(simulated.stepPeakBytes, stepPeakBytes!);
  // The CPU's autocast has other lists than CUDA's.
  expect(error).toBeLessThan(job.autocast ? 0.03 : 0.001);
});

test.each(ROWS.filter(({ job }) => job.sharding))('$title', ({ job, weightsBytes, stepPeakBytes, glooPeakBytes }) => {
  const simulated = simulate(job);
  expect(errorOf(simulated.loadedBytes, weightsBytes)).toBeLessThan(0.001);
  // Where adapters are units of their own, FSDP 1 prefetches one of them. The simulation has a whole block there.
  const isOverBlock = job.lora && job.fsdpVersion === 1;
  expect(simulated.stepPeakBytes / stepPeakBytes!).toBeGreaterThan(0.98);
  expect(simulated.stepPeakBytes / stepPeakBytes!).toBeLessThan(isOverBlock ? 1.11 : 1.03);
  // gloo's own copies come on top.
  expect(errorOf(simulated.stepPeakBytes, glooPeakBytes!)).toBeLessThan(0.13);
});
