import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { load } from 'js-yaml';
import { WatchGpuError } from '../../lib/contract/error';
import type { Job } from '../../lib/contract/job';
import { modelFromConfig } from '../../lib/estimate/models/config';
import { measure } from '../support/traced';

const sample = (name: string) => readFileSync(join(process.cwd(), 'test/estimate/samples', name), 'utf8');
const [ANCHORS, SCALES, DARKNET] = [sample('anchors.yaml'), sample('scales.yaml'), sample('implicit.cfg')];

const JOB = { batchSize: 2, precision: 'amp-fp16' } as const;
const measured = (config: object | string, job: Partial<Job> = {}) => measure({ model: { config }, ...JOB, ...job });

const withHead = (head: string, key: string) => `${key}\n${SCALES.replace('Segment, [nc, 32, 256]', head)}`;

function errorOf(config: object | string): string {
  try {
    measured(config);
  } catch (error) {
    expect(error).toBeInstanceOf(WatchGpuError);
    expect(error).toHaveProperty('code', 'bad-config');
    return (error as Error).message;
  }
  return 'no error';
}

describe('a YOLO .yaml', () => {
  test("with anchors has the parameters that YOLOv5's own parser gives it", () => {
    expect(measured(ANCHORS).parameters).toBe(327_876);
    expect(modelFromConfig(ANCHORS)).toMatchObject({ usualTrainer: 'yolov5', defaults: { classes: 4 }, notes: [] });
  });

  test('with scales takes the first, says so, and is then the named model', () => {
    expect(measured(SCALES)).toEqual(measure({ model: 'yolo11n-seg', ...JOB }));
    expect(modelFromConfig(SCALES)).toMatchObject({ usualTrainer: 'ultralytics', imageStride: 32 });
    expect(modelFromConfig(SCALES).notes).toEqual([expect.stringMatching(/^scale: n, /)]);
  });

  test('follows its scale, and the classes and size of the job', () => {
    const job = { classes: 3, imageSize: [320, 480] } as const;
    expect(measured(`scale: m\n${SCALES}`, job)).toEqual(measure({ model: 'yolo11m-seg', ...JOB, ...job }));
    expect(modelFromConfig(`scale: m\n${SCALES}`).notes).toEqual([]);
  });

  test('names a scale that it guessed among the caveats', () => {
    expect(modelFromConfig(SCALES).caveats).toEqual([expect.stringMatching(/^any scale but n, .*"scale: s"/)]);
    expect(modelFromConfig(`scale: n\n${SCALES}`).caveats).toEqual([]);
  });

  test.each([
    ['OBB, [nc, 1]', '', 'yolo11n-obb'],
    ['Pose, [nc, kpt_shape]', 'kpt_shape: [17, 3]', 'yolo11n-pose'],
    ['pose, [nc, [17, 3]]', 'end2end: no', 'yolo11n-pose'],
  ])('that ends in %s is the named model', (head, key, model) => {
    const job = { classes: 3, imageSize: 320 };
    expect(measured(withHead(head, key), job)).toEqual(measure({ model, ...JOB, ...job }));
  });

  test.each([
    ['Pose, [nc, kpt_shape]', '', /kpt_shape must be a list of 2 items; got nothing/],
    ['Pose26, [nc, kpt_shape]', 'kpt_shape: [17, 4]', /values of a keypoint must be .* 2 to 3; got 4/],
    ['Detect, [nc]', 'reg_max: 0', /reg_max must be a whole number/],
    ['Detect, [nc]', 'end2end: perhaps', /end2end must be True or False/],
    ['Classify, [nc]', '', /different sizes/],
    ['v10Detect, [nc]', '', /unknown layer "v10Detect"/],
  ])('that ends in %s with %j is refused', (head, key, message) => {
    expect(errorOf(withHead(head, key))).toMatch(message);
  });

  test('refuses attention by area that Ultralytics cannot run', () => {
    const withAreas = (args: string) => SCALES.replace('C2PSA, [1024]', `A2C2f, [${args}]`);
    expect(errorOf(withAreas('160, True, 1'))).toMatch(/layer 10: .*multiple of 32; got 20/);
    expect(() => measured(withAreas('1024, True, 3'))).toThrow(/imageSize .* 3 areas; got one of 20 x 20/);
  });

  test('says when a multiple is missing', () => {
    const { notes } = modelFromConfig(ANCHORS.replace('width_multiple: 0.5', ''));
    expect(notes).toEqual(['width_multiple: 1, as the config gives none.']);
  });

  test('may name an activation that keeps less', () => {
    const leaky = measured(`activation: nn.LeakyReLU(0.1)\n${SCALES}`);
    expect(leaky.forwardBytes).toBeLessThan(0.85 * measured(SCALES).forwardBytes);
  });

  test.each<[string, object | string]>([
    ['an object', load(ANCHORS) as object],
    ['JSON', JSON.stringify(load(ANCHORS))],
    ['a count of anchors', { ...(load(ANCHORS) as object), anchors: 2 }],
    ['unindented flow lists', ANCHORS.replace(/^(head|backbone):\n((?: {2}- .*\n)+)/gm, asFlowList)],
  ])('is the same as %s', (_, config) => {
    expect(measured(config)).toEqual(measured(ANCHORS));
  });

  test.each<[string, string, RegExp]>([
    ['SPP,', 'SPPCSPC,', /line 16, layer 6: unknown layer "SPPCSPC"; the nearest .* SPP/],
    ['SPP,', 'constructor,', /unknown layer "constructor"/],
    ['[[-1, 4]', '[[-1, 11]', /line 22, layer 10: layer 10 refers to 11, which is not an earlier layer/],
    ['[[-1, 4]', '[[-1, 10]', /refers to 10/],
    ['[[-1, 4]', '[[-1, -11]', /refers to -11/],
    ['[[-1, 4]', '[[-1, 2]', /line 22.*different sizes \(80 x 80 and 160 x 160\)/],
    ['[-1, 4, C3Ghost', '[-1, 1000000, C3Ghost', /line 14.*repeats must be a whole number from 1 to 100; got 1000000/],
    ['depth_multiple: 0.5', 'depth_multiple: 90', /repeats times the depth multiple/],
    ['[128, 1, 1]', '[-128, 1, 1]', /line 20.*number of channels.*got -128/],
    ['[128, 1, 1]', '[128, 1, 1, None, 7]', /line 20.*divided among its groups/],
    ['[256, [3, 5]]', '[256, [3, 5], 9]', /SPP is supported with up to 2 arguments; got 3/],
    ['[256, 3, 2]', '[256, 3, 1]', /line 15.*cannot change the number of channels/],
    ['[256, False]', '[256, False, 1, 0]', /expansion must be a number above 0/],
    ['  - [60, 60, 120, 90]\n', '', /anchors, with a row for each level/],
    ['  - [[11, 7], 1, Detect, [nc, anchors]]\n', '', /last layer must be Detect or Segment/],
    ['[nc, anchors]]', '[nc, anch', /line 25: it is not valid YAML/],
    ['nc: 4', 'nc: .nan', /nc must be a whole number.*got NaN/],
    ['nc: 4', 'nc: 4\nactivation: FReLU(3)', /unknown activation "FReLU"/],
    ['nc: 4', 'nc: 4\nend2end: True', /end2end/],
    ['nc: 4', 'nc: 4\nscales: {s: [1, 1, 64]}\nscale: q', /unknown scale "q"/],
  ])('with %j changed to %j is refused', (text, replacement, message) => {
    expect(errorOf(ANCHORS.replace(text, replacement))).toMatch(message);
  });
});

describe('a darknet .cfg', () => {
  test("has the parameters that YOLOR's own parser gives it, and its own defaults", () => {
    expect(measured(DARKNET).parameters).toBe(7704);
    expect(modelFromConfig(DARKNET)).toMatchObject({
      usualTrainer: 'yolor',
      imageStride: 16,
      defaults: { imageSize: [256, 320], classes: 3 },
    });
  });

  test("resizes its heads for the job's classes", () => {
    const edited = DARKNET.replaceAll('classes=3', 'classes=20').replace(/filters=16(?=\n\n|\nsize=1)/g, 'filters=50');
    expect(measured(DARKNET, { classes: 20 })).toEqual(measured(edited));
  });

  test('takes route groups for route_lhalf', () => {
    expect(measured(DARKNET.replace('[route_lhalf]', '[route]\ngroups=2\ngroup_id=1'))).toEqual(measured(DARKNET));
  });

  test('that ends after its first head is noticed', () => {
    const { notes } = modelFromConfig(DARKNET.slice(0, DARKNET.indexOf('# The coarser')));
    expect(notes).toContainEqual(expect.stringContaining('use 2 of its 4 anchors'));
  });

  test.each<[string, string, RegExp]>([
    ['[reorg]', '[crnn]', /line 7: unknown layer "crnn"/],
    ['activation=mish', 'activation=mush', /line 23: unknown activation "mush"; the nearest .* mish/],
    ['from=-2', 'from=5', /line 26: layer 3 refers to 5, which is not an earlier layer/],
    ['from=-2', 'from=0', /line 25: .*different sizes/],
    ['from=-2', 'from=-2\nweights_type=per_feature', /line 27: weights_type is not supported/],
    ['layers=7', 'layers=-1', /cannot read a \[yolo\]/],
    ['filters=40', 'filters=41', /combines 40 channels with 41/],
    ['[route_lhalf]', '[route]\ngroups=3', /16 channels cannot be divided into 3 groups/],
    ['size=3', 'size=three', /line 12: size must be a whole number.*got "three"/],
    ['size=3', 'size 3', /line 12: expected a \[section\], or key=value/],
    ['mask=2,3', 'mask=1,2,3', /filters must be 24, which is \(3 classes \+ 5\) x 3 anchors; got 16/],
    ['classes=3', 'classes=4', /classes must be 4, as in the first/],
    ['width=320', '', /width must be a whole number/],
    ['[net]', '[reorg]', /first section must be \[net\]/],
    ['# The coarser head', '[route]\nlayers=7\n[yolo]\nclasses=3', /must follow a \[convolutional\]/],
  ])('with %j changed to %j is refused', (text, replacement, message) => {
    expect(errorOf(DARKNET.replace(text, replacement))).toMatch(message);
  });
});

describe.each([
  ['anchors.yaml', ANCHORS],
  ['scales.yaml', SCALES],
  ['implicit.cfg', DARKNET],
])('%s', (_, text) => {
  test.each<[string, string]>([
    ['a BOM and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['comments and empty rows', text.replaceAll('\n', ' # [net]\n \n')],
    ['tabs', text.replace(/^ {2}/gm, '\t').replaceAll(', ', ',\t').replaceAll('=', '\t= ')],
    ['upper case', text.toUpperCase()],
    ['lower case', text.toLowerCase()],
  ])('is the same with %s', (_, saved) => {
    expect(measured(saved)).toEqual(measured(text));
  });

  test('damaged anywhere gives whole figures or a clear error', () => {
    const damage = fc.constantFrom('', '0', '-1', '7', '99', '[', ']', ',', '\n', 'None', '[]', '1.5');
    fc.assert(
      fc.property(fc.nat(text.length), fc.oneof(fc.nat(3), fc.nat(text.length)), damage, (start, length, inserted) => {
        try {
          const figures = measured(text.slice(0, start) + inserted + text.slice(start + length));
          expect(Object.values(figures).filter((figure) => !Number.isInteger(figure) || figure <= 0)).toEqual([]);
        } catch (error) {
          if (!(error instanceof WatchGpuError || error instanceof RangeError)) throw error;
        }
      }),
      { numRuns: 150, seed: 1 },
    );
  });
});

describe('any config', () => {
  test('that is JSON goes to the Hugging Face reader', () => {
    const config = { model_type: 'gpt2', n_layer: 1, n_embd: 64, n_head: 2, n_positions: 32, vocab_size: 100 };
    expect(measured(`\uFEFF\r\n${JSON.stringify(config)}`)).toEqual(measured(config));
    expect(modelFromConfig(config).defaults).toHaveProperty('sequenceLength');
  });

  const bomb = Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}, *a${i}]`).join(
    '\n',
  );
  const cycle: unknown[] = [];
  cycle.push(cycle, cycle, cycle, cycle);
  const rows = (count: number, row: unknown[]) => ({
    nc: 1,
    backbone: Array<unknown>(count).fill(row),
    head: [[[-1], 1, 'Detect', ['nc']]],
  });

  test.each<[string, object | string, RegExp]>([
    ['empty', '', /does not describe a model/],
    ['a path', 'models/yolov5s.yaml', /give the text of/],
    ["a data set's file", 'train: images\nnc: 2\n', /does not describe a model/],
    ['UTF-16', Buffer.from(ANCHORS, 'utf16le').toString(), /UTF-16/],
    ['cut JSON', '{"model_type": "be', /not valid JSON/],
    ['a cut .cfg', DARKNET.slice(0, DARKNET.indexOf('[upsample]')), /cut short/],
    ['too long', '#'.repeat(2 ** 20 + 1), /over the limit of 1048576/],
    ['nested without end', `head: ${'['.repeat(100_000)}`, /not valid YAML/],
    ['an alias bomb', `a0: &a0 [1]\n${bomb}\nbackbone: *a40\nhead: *a40`, /module must be a name; got a list of 4/],
    ['a cyclic alias', 'backbone: &b [*b]\nhead: *b', /must be a list of 4 items/],
    ['a cyclic object', { backbone: cycle, head: cycle }, /module must be a name/],
    ['too many rows', rows(2001, [-1, 1, 'Conv', [8]]), /1 to 2000 items/],
    ['too many sections', `[net]\n${'[reorg]\n'.repeat(5000)}`, /over 2000 layers/],
    ['too many operations', rows(1000, [-1, 100, 'C3', [8]]), /more than \d+ operations/],
    ['too coarse', rows(20, [-1, 1, 'Conv', [8, 3, 2]]), /layer 12: the total stride is over 4096/],
  ])('that is %s is refused', (_, config, message) => {
    expect(errorOf(config)).toMatch(message);
  });
});

function asFlowList(_: string, key: string, rows: string): string {
  return `${key}: [\n${rows.replace(/^ {2}- ([^#\n]*).*$/gm, '$1,')}]\n`;
}
