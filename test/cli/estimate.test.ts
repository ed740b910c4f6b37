import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GiB } from '../../lib/contract/units';
import { estimate, plan } from '../../lib/core';
import { cli } from '../support/cli';
import { scratchFolder } from '../support/scratch';

test('it prints the verdict, the breakdown, the largest batch and the remedies, and exits with 1', async () => {
  const { stdout, code } = await cli('estimate yolor_p6 --batch-size 8 --image-size 1280 --gpu T4');
  expect(stdout).toMatch(/^OOM: [^]*activations .*█[^]*Largest batch size that fits: [567]\n[^]*--batch-size [567]/);
  expect(code).toBe(1);
});

test('--json is what the library returns', async () => {
  const args = 'estimate 363M -b 4 --image-size 384x500 --gpu 24GB --observed 2=9.5GiB --observed 3=fit --json';
  const job = { model: { parameters: 363e6 }, batchSize: 4, imageSize: [384, 500] as const };
  const observed = [
    { job: { batchSize: 2 }, deviceBytes: 9.5 * GiB },
    { job: { batchSize: 3 }, outcome: 'fit' as const },
  ];
  const options = { gpu: { totalBytes: 24 * GiB }, observed };
  const outputs = await Promise.all([cli(args), cli(`${args} --plan`)]);
  expect(outputs.map(({ stdout }) => JSON.parse(stdout))).toEqual([estimate(job, options), plan(job, options)]);
});

test.each(['utf8', 'utf16le'] as const)(
  "it reads a model's file as Windows saves it, in %s, and holds it against a live GPU",
  async (encoding) => {
    const path = join(scratchFolder(), 'config.json');
    writeFileSync(path, '\uFEFF{\r\n"model_type": "gpt2"\r\n}\r\n', encoding);
    const { stdout, code } = await cli(`estimate ${path} -b 1 --device 0 --json`);
    expect([JSON.parse(stdout), code]).toMatchObject([
      { parameters: 124_439_808, gpu: { availableBytes: 12_000 * 2 ** 20 } },
      0,
    ]);
  },
);

test('a launch file needs no batch, flags override it, and the verdict names what is missing', async () => {
  const path = join(scratchFolder(), 'job.yml');
  writeFileSync(path, 'base_model: gpt2\nmicro_batch_size: 3\ngradient_checkpointing: true\ndeepspeed: gone.json');
  const [text, json] = await Promise.all([
    cli(`estimate ${path} --gpu T4`),
    cli(`estimate ${path} --no-checkpointing --json`),
  ]);
  expect(text.stdout).toMatch(/^FITS: .* at batch size 3 .*gone\.json, which is missing/);
  expect(JSON.parse(json.stdout).job).toMatchObject({ trainer: 'axolotl', batchSize: 3, checkpointing: false });
});

test('a command after -- is read, and its flags are not ours', async () => {
  const { stdout } = await cli('estimate --json -b 2 -- trl sft --model_name_or_path gpt2 --max_length 64 --gpu 9');
  expect(JSON.parse(stdout)).toMatchObject({ gpu: null, job: { trainer: 'trl', batchSize: 2, sequenceLength: 64 } });
});

test('what was seen on one card scales to another', async () => {
  const seen = '--observed 2=fit@GTX-1060-6GB --observed 4=OOM@GTX-1060-6GB';
  const { stdout } = await cli(`estimate yolov4 --trainer tao -b 1 --gpu A100-40GB ${seen} --json --plan`);
  expect(JSON.parse(stdout).maxBatchSize).toBeGreaterThanOrEqual(13);
  expect(JSON.parse(stdout).maxBatchSize).toBeLessThanOrEqual(34);
});

test.concurrent.each([
  ['python train.py -b 1', 'goes after --'],
  ['resnet50', '--batch-size'],
  ['resnet50 -b many', 'must be a number'],
  ['resnet05 -b 1', 'nearest are'],
  ['missing.json -b 1', 'cannot be read'],
  ['resnet50 -b 1 --observed 2', '2=fit'],
])('"estimate %s" exits with 2 and names the cause', async (args, cause) => {
  expect(await cli(`estimate ${args}`)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
});
