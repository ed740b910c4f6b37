import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dryRun, estimate, plan, type DryRunProgress, type Estimate } from '../../lib';
import { run } from '../support/fake';
import { scratchFolder } from '../support/scratch';
import { PYTHON } from './trace/trace-many';

const [LOOPS, TRAINERS, CAPTIONER] = ['loops', 'trainers', 'captioner'].map((name) =>
  join(__dirname, `dry-run/${name}.py`),
);
const lineOf = (mark: string) =>
  readFileSync(LOOPS, 'utf8')
    .split('\n')
    .findIndex((line) => line.endsWith(`# ${mark}`)) + 1;
const tensorsOf = ({ breakdown: parts }: Estimate) =>
  parts.weightsBytes + parts.gradientsBytes + parts.optimizerBytes + parts.activationsBytes;
const NO_VALIDATION = expect.stringMatching(/^validation/);

/** With no batch flag, the script runs once. */
async function estimateOf(...args: string[]): Promise<Estimate> {
  const cwd = scratchFolder();
  const trace = await dryRun({ command: PYTHON, args, cwd, gpu: 'A100' });
  expect(readdirSync(cwd)).toEqual([]);
  return estimate({ model: { trace }, batchSize: trace.runs[0].batchSize }, { gpu: 'A100' });
}

async function realPeakOf(...args: string[]): Promise<number> {
  const { stdout } = await run(PYTHON, ['-B', LOOPS, ...args, '--measure'], {
    ...process.env,
    CUDA_VISIBLE_DEVICES: '',
  });
  return Number(stdout);
}

async function has(name: string): Promise<boolean> {
  const look = `import importlib.util, sys; sys.exit(not importlib.util.find_spec('${name}'))`;
  return (await run(PYTHON, ['-c', look], process.env)).code === 0;
}

test.concurrent('runs at two batch sizes give the real peak at a third, with its validation and its line', async () => {
  const progress: DryRunProgress[] = [];
  const args = [LOOPS, 'plain', '--batch-size', '{batch}'];
  const trace = await dryRun({ command: PYTHON, args, batchSize: 8, onProgress: (each) => progress.push(each) });
  const result = estimate({ model: { trace }, batchSize: 32 });
  expect(tensorsOf(result) / (await realPeakOf('plain', '--batch-size', '32'))).toBeCloseTo(1, 1.5);
  expect(result).toMatchObject({
    parameters: 2 * 2_615_272,
    trainableParameters: 2_615_272,
    caveats: [],
    job: { workers: 1 },
  });
  expect(result.peakLines![0]).toMatchObject({ file: LOOPS, line: lineOf('holds the most') });
  expect(progress).toContainEqual({ run: 2, batchSize: 4, stage: 'starting' });
  expect(progress).toContainEqual(expect.objectContaining({ run: 1, stage: 'building' }));
});

test.concurrent('both kinds of checkpoint give the real peak', async () => {
  const result = await estimateOf(LOOPS, 'frugal');
  expect(tensorsOf(result) / (await realPeakOf('frugal'))).toBeCloseTo(1, 1.5);
  expect(result).toMatchObject({ caveats: [NO_VALIDATION], job: { batchSize: 8 } });
});

test.concurrent('it waits for an optimizer that steps seldom', async () => {
  const { breakdown, trainableParameters } = await estimateOf(LOOPS, 'adversarial');
  expect(breakdown.optimizerBytes).toBeGreaterThanOrEqual(8 * trainableParameters);
});

test.concurrent('it says where zeros may have steered the script', async () => {
  expect((await estimateOf(LOOPS, 'routed')).caveats[0]).toContain(`loops.py:${lineOf('steered')}`);
});

test.concurrent('torchrun is one rank of DDP, with its buckets', async () => {
  const { job, breakdown, parameters } = await estimateOf(
    '-m',
    'torch.distributed.run',
    '--nproc_per_node=4',
    LOOPS,
    'parallel',
  );
  expect(job.gpus).toBe(4);
  expect(breakdown.gradientsBytes).toBeGreaterThanOrEqual(4 * parameters);
});

test.concurrent.each([
  ['sharded', /^FSDP cannot run in a dry run.*config/],
  ['failing', /exited with code 1[^]*the loss diverged/],
])('the %s loop is refused', async (kind, message) => {
  await expect(estimateOf(LOOPS, kind)).rejects.toThrow(message);
});

test.concurrent.each([
  ['transformers', 'peft', { trainableParameters: 16_384, caveats: [] }],
  ['diffusers', 'diffusers', { trainableParameters: 1_002_883, caveats: [NO_VALIDATION] }],
  ['quantized', 'bitsandbytes', { parameters: 4096 * 4160, breakdown: { weightsBytes: 4096 * (4096 / 2 + 4 * 64) } }],
  ['fastai', 'fastai', { trainableParameters: 11_705_920, caveats: [] }],
])('the %s job is sized', async (trainer, needed, expected) => {
  if (!(await has(needed))) return console.warn(`${needed} is not installed`);
  expect(await estimateOf(TRAINERS, trainer, '4')).toMatchObject({ ...expected, job: { batchSize: 4 } });
});

test.concurrent('a Lightning script of 364 M parameters fits an RTX 3090 at batch 2, and not at 4', async () => {
  if (!(await has('lightning'))) return console.warn('lightning is not installed');
  const gpu = 'RTX 3090';
  const trace = await dryRun({ command: PYTHON, args: [CAPTIONER, '--batch-size', '4'], cwd: scratchFolder(), gpu });
  const job = { model: { trace }, batchSize: 4 };
  expect(estimate(job, { gpu })).toMatchObject({ parameters: 364_173_312, verdict: 'oom', caveats: [] });
  expect([2, 3]).toContain(plan(job, { gpu }).maxBatchSize);
});
