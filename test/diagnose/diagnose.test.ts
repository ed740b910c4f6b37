import { GiB } from '../../lib/contract/units';
import { createDiagnoser, diagnose, type DiagnoseOptions, type Diagnosis } from '../../lib/core';
import { jobFromArguments } from '../../lib/formats/trainer-arguments';
import type { RunReport } from '../../lib/index';
import { fixture, steps, torchOom, traceback, yoloRows, yolov5Banner } from './logs';

const ids = ({ remedies }: Diagnosis) => remedies.map(({ id }) => id);
const BARE = 'RuntimeError: CUDA error: out of memory\n';
const FULL_3090 = torchOom({ total: 23.99, allocated: 22.9, reserved: 23.1 });

describe('remedies', () => {
  test('fragmentation gets the allocator setting that its version has', () => {
    expect(diagnose(fixture('logs/15-fragmentation.log')).remedies[0]).toMatchObject({
      id: 'expandable-segments',
      env: { PYTORCH_CUDA_ALLOC_CONF: 'expandable_segments:True' },
    });
    expect(ids(diagnose(fixture('logs/17-fragmentation.log')))[0]).toBe('max-split-size');
    expect(ids(diagnose(fixture('logs/18-fragmentation.log')))[0]).toBe('update-framework');
  });

  test('a model that fails to load is not told to use a smaller batch', () => {
    const result = diagnose(fixture('logs/05-capacity.log'));
    expect(ids(result)).toEqual(['smaller-weights', 'shard-model', 'larger-gpu']);
    expect(result.wontHelp[0]).toMatch(/smaller batch/);
  });

  test('PIN_MEMORY is offered only where the traceback shows that it is read', () => {
    const pinning = (...places: string[]) =>
      diagnose(traceback(...places, '_utils/pin_memory.py:pin_memory') + BARE).remedies[0];
    expect(pinning('train.py:train', 'utils/dataloaders.py:__iter__')?.env).toEqual({ PIN_MEMORY: 'false' });
    expect(pinning('/yolov5/val.py:run', '/yolov5/utils/datasets.py:__iter__')).not.toHaveProperty('env');
    expect(pinning('own.py:train')).toMatchObject({ id: 'no-pin-memory', change: { pinMemory: false } });
    expect(pinning('own.py:train')).not.toHaveProperty('env');
  });

  test('nothing goes below one sample or no workers', () => {
    expect(ids(diagnose(torchOom(), { job: { batchSize: 1 } }))).not.toContain('smaller-batch');
    expect(ids(diagnose('Killed', { job: { workers: 0 } }))).not.toContain('fewer-workers');
  });
});

describe('banners', () => {
  test('Ultralytics, with the batch and optimizer that it went on to choose', () => {
    const log = [
      'Ultralytics 8.3.239 🚀 Python-3.12.12 torch-2.9.0+cu126 CUDA:0 (Tesla T4, 15095MiB)',
      'engine/trainer: amp=False, batch=64, cfg=None, device=None, imgsz=640, model=/w/yolov8m.pt, optimizer=auto, workers=4',
      'Overriding model.yaml nc=80 with nc=3',
      'optimizer: AdamW(lr=0.001, momentum=0.9)',
      'WARNING CUDA out of memory with batch=64. Reducing to batch=32 and retrying (1/3).',
    ].join('\n');
    const { job, gpu } = diagnose(log.replace(/.{90}/g, (text) => (text.startsWith('engine') ? `${text}\n` : text)));
    expect(gpu).toEqual({ name: 'Tesla T4', totalBytes: 15095 * 2 ** 20 });
    expect(job).toEqual({
      ...{ trainer: 'ultralytics', model: 'yolov8m', batchSize: 32, imageSize: 640, classes: 3 },
      ...{ precision: 'fp32', optimizer: 'adamw', workers: 4, torchVersion: '2.9.0' },
    });
  });

  const huggingFace = (parameters: string) =>
    [
      'Training/evaluation parameters TrainingArguments(\n_n_gpu=1,\nbf16=False,\nfp16=False,\noptim=adamw_torch,\n)',
      'Some weights of BertForSequenceClassification were not initialized from the model checkpoint at bert-base-uncased and are new',
      '[INFO|trainer.py:2362] 2025-01-01 16:12:19,074 >> ***** Running training *****',
      '  Instantaneous batch size per device = 64\n  Gradient Accumulation steps = 1',
      `  Number of trainable parameters = ${parameters}\n${torchOom()}`,
    ].join('\n');

  test('Hugging Face', () => {
    const result = diagnose(huggingFace('109,483,778'));
    expect(result.job).toMatchObject({
      model: 'bert-base-uncased',
      batchSize: 64,
      head: 'sequence-classification',
      precision: 'fp32',
    });
    expect(result.summary).toMatch(/calibrated.*assumes sequenceLength/);
    expect(result.remedies.find(({ id }) => id === 'smaller-batch')?.args).toContain('--gradient_accumulation_steps');
  });

  test.each([
    ['an unknown model', yolov5Banner('runs/best.pt', 16) + FULL_3090, /does not know the model/],
    ['adapters', huggingFace('296,450'), /counts other parameters/],
    ['a job that should have fitted easily', yolov5Banner('yolov5n.pt', 2) + FULL_3090, /something else is in it/],
  ])('%s gets general remedies, and is told why', (_, log, why) => {
    const { summary, remedies, job } = diagnose(log);
    expect(summary).toMatch(why);
    expect(remedies[0]).toMatchObject({ id: 'smaller-batch', change: { batchSize: job!.batchSize! / 2 } });
    expect(remedies[0]).not.toHaveProperty('deviceBytes');
  });

  test('an unknown GPU still has a size', () => {
    const result = diagnose(yolov5Banner('yolov5l6.pt', 16, 'Acme Z9, 24564MiB') + BARE);
    expect(result).toMatchObject({ cause: 'capacity', isCertain: false, gpu: { name: 'Acme Z9' } });
    expect(result.remedies[0]).toHaveProperty('deviceBytes');
  });

  test('of appended runs, the one that failed counts; its batch is per GPU, and its flag for all', () => {
    const result = diagnose(
      yolov5Banner('a.pt', 4) + steps(3) + yolov5Banner('b.pt', 32, undefined, '0,1') + FULL_3090,
    );
    expect(result.job).toMatchObject({ model: 'b', batchSize: 16, gpus: 2 });
    expect(result.remedies[0]).toMatchObject({ change: { batchSize: 8 }, args: ['--batch-size', '16'] });
  });

  test('a value out of range is left out', () => {
    expect(diagnose(yolov5Banner('yolov5s.pt', 1e12) + FULL_3090).job).not.toHaveProperty('batchSize');
  });

  test('arguments may be spelt as on a command line', () => {
    const pairs = Object.entries({
      '--weights': 'w\\yolov5m6.pt',
      '--img': '1280',
      '--batch': '8',
      '--single-cls': 'true',
    });
    expect(jobFromArguments('yolov5', pairs)).toEqual({
      trainer: 'yolov5',
      model: 'yolov5m6',
      imageSize: 1280,
      batchSize: 8,
      classes: 1,
    });
    expect(jobFromArguments('ultralytics', [['batch', '-1']])).toEqual({ trainer: 'ultralytics' });
    expect(jobFromArguments('ultralytics', [['batch', '0.7']])).toEqual({ trainer: 'ultralytics' });
  });
});

describe('logged memory', () => {
  test.each([
    ['warm-up', [3, 9, 9, 9, 9, 9]],
    ['one step', [9, 9, 9, 9, 13, 13, 13, 13, 13]],
    ['a peak counter', null],
  ])('%s is not creep', (_, sizes) => {
    const counter = [1, 2, 3, 4, 5, 6].map((size) => `max memory allocated: ${size} GB\n`).join('');
    expect(diagnose((sizes ? yoloRows(sizes) : counter) + torchOom()).cause).toBe('capacity');
  });

  test('growth is seen through a log too long to keep', () => {
    const rows = Array.from(
      { length: 60_000 },
      (_, i) => `  ${Math.floor(i / 1000)}/299  ${(9 + i / 12_000).toFixed(1)}G  0.04  640: 1%|\r`,
    );
    expect(diagnose(rows.join('') + torchOom()).cause).toBe('creep');
  });
});

describe('options', () => {
  test.each<[DiagnoseOptions, string]>([
    [{ exitCode: 137 }, 'host-ram'],
    [{ exitCode: -9 }, 'host-ram'],
    [{ exitCode: null, exitSignal: 'SIGKILL' }, 'host-ram'],
    [{ exitCode: 0xc000012d }, 'host-ram'],
    [{ exitSignal: 'SIGBUS' }, 'shared-memory'],
    [{ exitCode: 143 }, 'not-memory'],
    [{ exitCode: 0 }, 'unknown'],
  ])('an empty log with %j is %s', (options, cause) => {
    expect(diagnose('', options).cause).toBe(cause);
  });

  test('a kill does not hide the device failure before it', () => {
    expect(diagnose(torchOom(), { exitSignal: 'SIGKILL' }).cause).toBe('capacity');
  });

  const warned = (cause: string, level = 'critical') =>
    ({
      devices: [{ id: 'gpu0', level }],
      risks: [{ id: 'gpu0', cause, message: 'It grows.', remedies: [] }],
    }) as unknown as RunReport;

  test("a watcher's standing warning tells what the figures cannot", () => {
    expect(diagnose(torchOom(), { report: warned('other-process') }).cause).toBe('other-process');
    expect(diagnose(torchOom(), { report: warned('creep', 'ok') }).cause).toBe('capacity');
    expect(diagnose('ValueError: no', { report: warned('creep') }).cause).toBe('not-memory');
    expect(diagnose('Killed', { report: warned('host-ram') })).toMatchObject({ cause: 'host-ram', isCertain: true });
  });

  test('the GPU tells what a message without figures cannot', () => {
    expect(diagnose(BARE)).toMatchObject({ isCertain: false, summary: expect.stringContaining('nvidia-smi') });
    expect(diagnose(BARE, { gpu: { totalBytes: 16 * GiB, freeBytes: GiB } }).cause).toBe('other-process');
    expect(diagnose(fixture('logs/54-device-oom-unspecified.log'), { gpu: 'GTX 1060 3GB' }).cause).toBe(
      'oversized-allocation',
    );
  });

  test.each<[object, RegExp]>([
    [{ exitcode: 1 }, /no option "exitcode"/],
    [{ exitCode: '1' }, /exitCode must be/],
    [{ exitSignal: 'kill' }, /such as SIGKILL/],
    [{ job: { batchSize: 0 } }, /batchSize must be/],
    [{ job: { model: 'yolov5q' } }, /a known name/],
    [{ gpu: 'T5000000' }, /a known GPU/],
    [{ report: {} }, /report.risks must be/],
  ])('%j is refused before any text is read', (options, message) => {
    expect(() => createDiagnoser(options)).toThrow(message);
  });

  test('bytes, and text after the end, are refused', () => {
    const diagnoser = createDiagnoser();
    expect(() => diagnoser.push(Buffer.from('x') as never)).toThrow(/setEncoding/);
    expect(diagnoser.end()).toBe(diagnoser.end());
    expect(() => diagnoser.push('x')).toThrow(/after end/);
  });
});
