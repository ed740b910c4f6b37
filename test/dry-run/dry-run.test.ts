import { join } from 'node:path';
import { dryRun } from '../../lib';
import { batchedCommand } from '../../lib/dry-run/command';
import { largestBatch } from '../../lib/dry-run/dry-run';
import { cli } from '../support/cli';
import { scratchFolder } from '../support/scratch';

const ANSWERER = join(__dirname, 'answerer.cjs');
const answering = (...args: string[]) => ({ command: process.execPath, args: [ANSWERER, ...args], onWarning() {} });
const COMMAND = `-- ${process.execPath} ${ANSWERER}`;

test.each([
  ['python a.py --n={batch} {{batch}}', null, 'python a.py --n=7 {batch}'],
  ['python a.py --batch-size 32 --eval-batch-size 64', 32, 'python a.py --batch-size 7 --eval-batch-size 64'],
  ['python a.py --train_batch_size=4', 4, 'python a.py --train_batch_size=7'],
  ['python a.py --per_device_train_batch_size 2', 2, 'python a.py --per_device_train_batch_size 7'],
  ['yolo train model=yolo11n.pt batch=8', 8, 'yolo train model=yolo11n.pt batch=7'],
  ['python a.py --batch-size auto', null, undefined],
  ['python a.py --batch-norm 1', null, undefined],
])('the batch of %s', (line, batchSize, atSeven) => {
  const command = batchedCommand(line.split(' '));
  expect([command.batchSize, command.wordsAt?.(7).join(' ')]).toEqual([batchSize, atSeven]);
});

test('the third run is near the largest batch, and two do if it fails', async () => {
  const options = { ...answering('--batch-size', '16'), gpu: 'T4' };
  const results = await Promise.all([64, 100].map((most) => largestBatch({ ...options, most })));
  expect(results.map(({ maxBatchSize, trace }) => [maxBatchSize, trace.runs.map((run) => run.batchSize)])).toEqual([
    [64, [16, 8, 64]],
    [100, [16, 8]],
  ]);
});

test.each([
  [answering('fail'), /exited with code 3.*nothing is downloaded.\nIts last output:\n {2}20%\n {2}FileNotFoundError/],
  [answering('idle'), /no step of a torch.optim optimizer/],
  [answering('--batch-size', '{batch}'), /\{batch\} has no value/],
  [{ ...answering(), batchSize: 32 }, /batchSize must be 16, which the script used/],
  [{ ...answering('--ignored', '16', '{batch}'), batchSize: 16 }, /same memory at batch sizes 16 and 8/],
  [{ ...answering(), batch: 1 }, /dryRun has no option "batch"/],
])('failure %# says what to do', async (options, message) => {
  await expect(dryRun(options)).rejects.toThrow(message);
});

test('trace saves a command for estimate, which answers as --dry-run does', async () => {
  const path = join(scratchFolder(), 'job.json');
  const [direct] = await Promise.all([
    cli(`estimate --dry-run --gpu T4 ${COMMAND}`),
    cli(`trace --output ${path} --gpu T4 -b 16 ${COMMAND} --batch-size {batch}`),
  ]);
  const saved = await cli(`estimate ${path} --gpu T4`);
  const figures = (text: string) => /GPU memory[^]*loops\.py:\d+/.exec(text)![0];
  expect(figures(direct.stdout)).toBe(figures(saved.stdout));
  expect(direct.stdout).toMatch(
    /^FITS: .* at batch size 16 .*Not counted: validation[^]*fits: not known from one dry run/,
  );
  expect(saved.stdout).toMatch(/Largest batch size that fits: \d{4}/);
});

test('flags that a dry run cannot honour are refused before it starts', async () => {
  const { code, stderr } = await cli(`estimate --dry-run --precision bf16 ${COMMAND} fail`);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^watchgpu: precision must be left out/)]);
});
