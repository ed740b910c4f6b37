import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cause, Figures, Phase } from '../../lib/core';

interface Label {
  file: string;
  cause: Cause;
  alsoAcceptable: Cause[];
  figures: Partial<Record<keyof Figures, number>>;
}

export const fixturePath = (name: string) => join(__dirname, 'fixtures', name);
export const fixture = (name: string) => readFileSync(fixturePath(name), 'utf8');

export const CASES = fixture('failures.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line) as Label)
  .map((label) => ({ ...label, log: fixture(label.file) }));

interface AdviceCase extends Omit<Label, 'file'> {
  log: string;
  source: string;
  phase?: Phase;
  isTraining?: boolean;
  fix: string | null;
}

export const ADVICE_CASES = fixture('advice.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line) as AdviceCase);

// What follows is made up.

/** PyTorch 1.4 to 2.0. Sizes are GiB. */
export const torchOom = ({ requested = 0.25, total = 14.76, allocated = 13.6, free = 0.05, reserved = 13.7 } = {}) =>
  `RuntimeError: CUDA out of memory. Tried to allocate ${requested} GiB (GPU 0; ${total} GiB total capacity; ` +
  `${allocated} GiB already allocated; ${free} GiB free; ${reserved} GiB reserved in total by PyTorch)\n`;

export const steps = (count: number) =>
  Array.from({ length: count }, (_, step) => `step ${step} loss 0.4312 lr 0.001\n`).join('');

export const yoloRows = (gigabytes: readonly number[]) =>
  gigabytes.map((size, epoch) => `   ${epoch}/299   ${size}G   0.04   0.06   0.01   120   640\n`).join('');

export const traceback = (...places: string[]) =>
  `Traceback (most recent call last):\n${places
    .map((place) => place.split(':'))
    .map(([file, name]) => `  File "${file}", line 12, in ${name}\n    call()\n`)
    .join('')}`;

export const yolov5Banner = (
  weights: string,
  batch: number,
  gpu = 'NVIDIA GeForce RTX 3090 Ti, 24564MiB',
  device = '',
) =>
  `\x1b[34m\x1b[1mtrain: \x1b[0mweights=${weights}, cfg=, data=data/own.yaml, hyp=data/hyps/hyp.scratch-low.yaml, epochs=100, ` +
  `batch_size=${batch}, imgsz=1280, rect=False, device=${device}, single_cls=False, optimizer=SGD, workers=8, freeze=[0], seed=0\n` +
  `YOLOv5 🚀 v7.0-140-g1db9533 Python-3.10.9 torch-2.0.0+cu117 CUDA:0 (${gpu})\n`;
