// The fixture's figures are made up.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buildSync } from 'esbuild';
import { GiB } from '../../../lib/contract/units';
import { estimate, readHistory, waitForGpu } from '../../../lib/index';
import { appendRun } from '../../../lib/admission/history/history-file';
import { mockNvml } from '../../../lib/testing';
import { ROOT } from '../../support/fake';
import { scratchFolder } from '../../support/scratch';

const FIXTURE = readFileSync(join(__dirname, 'fixtures/history-v1.jsonl'), 'utf8');
const [FAILED, , FITTED] = FIXTURE.split('\n');
const gpu = { name: 'Tesla T4', totalBytes: 16106127360, freeBytes: 15843721216 };
const job = { model: 'resnet50', batchSize: 64 };

function fileWith(content?: string | Buffer): string {
  const path = join(scratchFolder(), 'history.jsonl');
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

const batchesIn = async (path) => (await readHistory(path, job)).map((run) => run.job.batchSize);
const addFit = (path, batchSize) => appendRun(path, { job: { ...job, batchSize }, gpu, outcome: 'fit' });

describe('the format', () => {
  test("version 1 gives the job's model's runs, latest first", async () => {
    expect(await readHistory(fileWith(FIXTURE), { ...job, model: 'ResNet-50' })).toMatchObject([
      { job: { batchSize: 64 }, gpu, outcome: 'fit', deviceBytes: 7.5 * GiB },
      { job: { batchSize: 192 }, gpu, outcome: 'oom' },
    ]);
  });

  test('is what is written, in a folder that is made for it, without the peak of a run that failed', async () => {
    const path = join(scratchFolder(), 'new', 'history.jsonl');
    expect(await readHistory(path, job)).toEqual([]);
    await appendRun(path, { job: { ...job, batchSize: 192 }, gpu, outcome: 'oom', deviceBytes: 14 * GiB });
    await appendRun(path, { job, gpu });
    await appendRun(path, { job, gpu, outcome: 'fit', deviceBytes: 7.5 * GiB });
    const timeless = (text) => text.replace(/"time":"[\dTZ:.-]+"/g, '');
    expect(timeless(readFileSync(path, 'utf8'))).toBe(timeless(`${FAILED}\n${FITTED}\n`));
  });

  test.each([
    ['a BOM and CRLF', `\uFEFF${FIXTURE.replaceAll('\n', '\r\n\r\n')}`],
    ['sorted keys and spaces', FIXTURE.replace(/^\{("watchgpu":"history"),(.*)\}$/gm, '{ $2, $1 }')],
    ['more than is read', `${FAILED.replace('resnet50', 'vgg16')}\n`.repeat(30_000) + FIXTURE],
  ])('survives %s', async (_, text) => expect(await batchesIn(fileWith(text))).toEqual([64, 192]));
});

describe('damage', () => {
  test.each([
    'not json',
    'null',
    '\0\0\0\0',
    FITTED.replace('8053063680', '-1'),
    FITTED.replace('"batchSize":64', '"batchSize":"64"'),
    FITTED.replace('"batchSize":64', '"batchSize":64,"colour":1'),
    FITTED.replace(/"gpu":\{.*?\}/, '"gpu":null'),
  ])('line %# loses only itself', async (line) => {
    expect(await batchesIn(fileWith([line, FAILED, line, FITTED, line].join('\n')))).toEqual([64, 192]);
  });

  test('a write that is cut short at any byte spoils neither the line before nor the line after', async () => {
    const path = fileWith();
    for (let length = 1; length < FITTED.length; length++) {
      const torn = FITTED.slice(0, length);
      writeFileSync(path, `${FAILED}\n${torn}${FITTED}\n`);
      expect(await batchesIn(path)).toEqual([64, 192]);
      writeFileSync(path, torn);
      await addFit(path, 8);
      expect(await batchesIn(path)).toEqual([8]);
    }
  });

  test('concurrent writers lose no run, though one of them is killed', async () => {
    const [path, outfile] = [fileWith(), join(scratchFolder(), 'history.cjs')];
    buildSync({
      entryPoints: [join(ROOT, 'lib/admission/history/history-file.ts')],
      bundle: true,
      platform: 'node',
      outfile,
    });
    const reported = [];
    const writers = [10_000, 100, 100, 100].map((count, i) => {
      const args = [join(__dirname, 'writer.cjs'), outfile, path, `${(4 - i) * 1000}`, `${count}`];
      const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
      createInterface(child.stdout).on('line', (line) => {
        reported.push(Number(line));
        if (line === '4050') child.kill('SIGKILL');
      });
      return once(child, 'close');
    });
    expect((await Promise.all(writers)).map(([code, signal]) => code ?? signal)).toEqual(['SIGKILL', 0, 0, 0]);
    const lines = readFileSync(path, 'utf8').split('\n').filter(Boolean);
    const written = lines.map((line) => JSON.parse(line).job.batchSize);
    expect(written).toEqual(expect.arrayContaining(reported));
    expect(written.length - reported.length).toBeLessThanOrEqual(1);
  });
});

describe('other files', () => {
  test.each([
    ['a script', 'import torch\n'],
    ['JSON Lines', '{"epoch":1}\n'],
    ['a recording', '{"watchgpu":"recording","version":1}\n'],
    ['binary', Buffer.from([0x80, 2, 0, 0xff])],
  ])('%s is refused and left as it is', async (_, content) => {
    const path = fileWith(content);
    await expect(readHistory(path, job)).rejects.toMatchObject({ code: 'bad-history' });
    await expect(addFit(path, 8)).rejects.toThrow(/not a watchgpu history in UTF-8/);
    expect(readFileSync(path).equals(Buffer.from(content))).toBe(true);
  });

  test('UTF-16 is read, also from the middle, but is not added to', async () => {
    const others = `${FAILED.replace('resnet50', 'vgg16')}\n`.repeat(15_000);
    const content = Buffer.from(`\uFEFF${others}${FIXTURE}`, 'utf16le');
    const path = fileWith(content);
    expect(await batchesIn(path)).toEqual([64, 192]);
    await expect(addFit(path, 8)).rejects.toThrow(/not in UTF-8/);
    expect(readFileSync(path).equals(content)).toBe(true);
  });

  test('a folder or a pipe is refused', async () => {
    const pipe = fileWith();
    execFileSync('mkfifo', [pipe]);
    for (const path of [scratchFolder(), pipe]) await expect(addFit(path, 8)).rejects.toThrow(/not a regular file/);
  });

  test("a newer version's lines are kept, and not interpreted", async () => {
    const newer = FIXTURE.replaceAll('"version":1', '"version":2');
    const path = fileWith(newer);
    await addFit(path, 8);
    expect(await batchesIn(path)).toEqual([8]);
    expect(readFileSync(path, 'utf8').startsWith(newer)).toBe(true);
  });
});

describe('the second run', () => {
  const predict = async (path, next) => estimate(next, { gpu: 'Tesla T4', observed: await readHistory(path, next) });
  const distance = (a, b) => Math.abs(a / b - 1);
  const wait = (history, next = job) =>
    waitForGpu({
      job: next,
      history,
      env: {},
      source: mockNvml({ gpus: [{ name: gpu.name, totalBytes: gpu.freeBytes }] }),
    });

  describe.each([
    job,
    { model: 'yolov8s', batchSize: 16 },
    { model: 'bert-base-uncased', batchSize: 16, sequenceLength: 256 },
  ])('of $model', (same) => {
    test.each([0.75, 1.3])('is predicted from a first that took %f times the estimate', async (ratio) => {
      const path = fileWith();
      const deviceBytes = Math.round(ratio * (await predict(path, same)).deviceBytes);
      await appendRun(path, { job: same, gpu, outcome: 'fit', deviceBytes });
      expect(distance((await predict(path, same)).deviceBytes, deviceBytes)).toBeLessThan(0.03);
      const { bytes } = await wait(path, same);
      expect(bytes).toBeGreaterThan(deviceBytes);
      expect(bytes).toBeLessThan(1.15 * deviceBytes);
    });
  });

  test('follows the latest of runs that disagree', async () => {
    const path = fileWith();
    for (const size of [6, 6, 6, 9]) await appendRun(path, { job, gpu, outcome: 'fit', deviceBytes: size * GiB });
    expect(distance((await predict(path, job)).deviceBytes, 9 * GiB)).toBeLessThan(0.03);
  });

  test('is refused after running out of memory, until it has fitted', async () => {
    const path = fileWith();
    await appendRun(path, { job, gpu, outcome: 'oom' });
    await expect(wait(path)).rejects.toMatchObject({ code: 'never-fits' });
    await addFit(path, 64);
    await expect(wait(path)).resolves.toMatchObject({ device: { index: 0 } });
  });

  test("does not take a past run's defaults for the settings of this one", async () => {
    const [past] = await readHistory(fileWith(FITTED), { ...job, imageSize: 512 });
    expect([past.job.imageSize].flat()[0]).toBe(224);
  });

  test('knows a config again, however it is laid out', async () => {
    const [path, config] = [fileWith(), { model_type: 'gpt2', n_layer: 2, n_embd: 64, n_head: 2 }];
    await appendRun(path, { job: { model: { config }, batchSize: 1 }, gpu, outcome: 'fit' });
    const runsOf = (other) => readHistory(path, { model: { config: JSON.stringify(other, null, 2) }, batchSize: 1 });
    expect(await runsOf({ n_head: 2, ...config })).toHaveLength(1);
    expect(await runsOf({ ...config, n_layer: 3 })).toHaveLength(0);
  });
});
