// A model from the .yaml of YOLOv5 or of the Ultralytics package.
import type { Tensor } from '../../../graph/graph';
import { imageBatch, type Model, type Pass } from '../../model';
import { anchorFreeHead } from '../anchor-free-head';
import { anchorHead } from '../anchor-head';
import { Blocks } from '../blocks';
import { detectorDefaults } from '../detector';
import { scaleOf, type Scale } from '../scale';
import { nestsEveryBlock } from '../yolov8';
import { LIMITS, Place, quote, runLayers, totalStride, type Layer } from './layers';
import { activationNamed, Arguments } from './yaml-arguments';
import { MODULES, type Dialect } from './yaml-modules';

type Keys = ReadonlyMap<string, unknown>;

/** `[from, repeats, module, arguments]`. */
interface Row {
  place: Place;
  from: number[];
  repeats: number;
  module: string;
  args: Arguments;
}

const FILE = new Place('The YOLO config');
const HEADS = { Detect: null, Segment: null };
const LAYERS = { ...MODULES, ...HEADS };
const MULTIPLES = ['depth_multiple', 'width_multiple'];
const LEAST_STRIDE = 32;
const LARGEST_MULTIPLE = 100;

export function isYoloYaml(document: object): boolean {
  const keys = keysOf(document);
  return !keys.has('model_type') && (keys.has('backbone') || keys.has('head'));
}

export function modelFromYaml(document: object, lines: ReadonlyMap<unknown, number> = new Map()): Model {
  const keys = keysOf(document);
  const { scale, size, notes } = scaleIn(keys);
  const rows = rowsOf(keys, lines, scale);
  const isSeparable = rows.some(({ module }) => module.toLowerCase() === 'c3k2');
  const head = rows.pop()!;
  const anchors = anchorsOf(head, keys);
  const blocks = new Blocks(keys.has('activation') ? activationNamed(FILE, keys.get('activation')) : undefined);
  const dialect = { blocks, firstKernel: anchors === null ? 3 : 1, nestsEveryBlock: nestsEveryBlock(size) };
  const layers = rows.map((row) => layerOf(row, dialect));
  const predict = headOf(head, blocks, anchors, isSeparable);
  if (keys.get('end2end') || (keys.get('reg_max') ?? 16) !== 16) {
    throw FILE.error('heads with end2end, or with a reg_max other than 16, are not supported');
  }

  const classes = typeof head.args.at(0) === 'number' ? head.args.at(0) : keys.get('nc');
  const colors = FILE.whole('ch', keys.get('channels') ?? keys.get('ch') ?? 3, 1, LIMITS.channels);
  return {
    name: 'the YOLO config',
    usualTrainer: anchors === null ? 'ultralytics' : 'yolov5',
    defaults: detectorDefaults(undefined, FILE.whole('nc', classes, 1, LIMITS.classes)),
    imageStride: Math.max(LEAST_STRIDE, totalStride(layers)),
    notes,
    forward(graph) {
      const outputs = runLayers(layers, imageBatch(graph, colors), null);
      return predict(head.from.map((position) => outputs[position]!));
    },
  };
}

function keysOf(mapping: object): Keys {
  const entries = Object.entries(mapping as Record<string, unknown>).filter(([, value]) => (value ?? '') !== '');
  return new Map(entries.map(([key, value]) => [key.toLowerCase(), value]));
}

function scaleIn(keys: Keys): { scale: Scale; size: string; notes: string[] } {
  const multiple = (name: string, value: unknown): number => FILE.positive(name, value, LARGEST_MULTIPLE);
  const [scales, given = ''] = [keys.get('scales'), keys.get('scale')];
  if (typeof given !== 'string') throw FILE.error(`scale must be a name such as "s"; got ${quote(given)}`);
  if (scales === undefined) {
    const [depth, width] = MULTIPLES.map((name) => multiple(name, keys.get(name) ?? 1));
    const step = FILE.whole('channel_multiple', keys.get('channel_multiple') ?? 8, 1, LIMITS.channels);
    const notes = MULTIPLES.filter((name) => !keys.has(name)).map((name) => `${name}: 1, as the config gives none.`);
    return { scale: scaleOf(depth!, width!, Infinity, step), size: given.toLowerCase(), notes };
  }

  const sizes = typeof scales === 'object' && !Array.isArray(scales) ? keysOf(scales!) : new Map<string, unknown>();
  const [first] = sizes.keys();
  if (first === undefined) throw FILE.error('scales must map names to [depth, width, max_channels]');
  const size = given.toLowerCase() || first;
  const [depth, width, most] = FILE.list(
    `scale ${quote(size)}`,
    FILE.choose('scale', size, Object.fromEntries(sizes)),
    3,
    3,
  );
  const mostChannels = FILE.whole('max_channels', most, 1, LIMITS.channels);
  const isAssumed = given === '' && sizes.size > 1;
  return {
    scale: scaleOf(multiple('depth', depth), multiple('width', width), mostChannels),
    size,
    notes: isAssumed ? [`scale: ${size}, the config's first. Add a line such as "scale: s" to choose another.`] : [],
  };
}

function rowsOf(keys: Keys, lines: ReadonlyMap<unknown, number>, scale: Scale): Row[] {
  const rows = ['backbone', 'head'].flatMap((part) => FILE.list(part, keys.get(part), 1, LIMITS.layers));
  return FILE.list('backbone and head together', rows, 2, LIMITS.layers).map((row, index) => {
    const line = lines.get(row);
    const place = new Place(`The YOLO config, ${line === undefined ? '' : `line ${line}, `}layer ${index}`);
    const [from, count, module, args] = place.list('a layer, [from, repeats, module, arguments],', row, 4, 4);
    if (typeof module !== 'string') throw place.error(`the module must be a name; got ${quote(module)}`);
    const name = module.replace(/^torch\./i, '');
    const isHead = place.choose('layer', name, LAYERS) === null;
    if (isHead !== (index === rows.length - 1)) {
      throw place.error(
        isHead
          ? `${name} must be the last layer`
          : 'the last layer must be Detect or Segment, so the file may be cut short',
      );
    }
    const links = place.list(
      'from',
      Array.isArray(from) ? from : [from],
      1,
      isHead || /^concat$/i.test(name) ? LIMITS.links : 1,
    );
    const repeats = scale.repeats(place.whole('repeats', count, 1, LIMITS.repeats));
    return {
      place,
      from: links.map((link) => place.link(link, index)),
      repeats: place.whole('repeats times the depth multiple', repeats, 1, LIMITS.repeats),
      module: name,
      args: new Arguments(place, place.list('the arguments', args, 0, LIMITS.links), scale),
    };
  });
}

function layerOf({ place, from, repeats, module, args }: Row, dialect: Dialect): Layer<null> {
  const step = place.choose('layer', module, MODULES)(args, dialect, repeats);
  args.checkAllRead(module);
  return { ...step, place, from };
}

/** The number in each cell, or null for a head without anchors. */
function anchorsOf({ place, from, module, args }: Row, keys: Keys): number | null {
  const given = args.at(1);
  if (given === undefined || (typeof given === 'number' && isSegment(module) && args.at(3) === undefined)) return null;
  const anchors = given === 'anchors' ? keys.get('anchors') : given;
  if (!Array.isArray(anchors)) return place.whole('anchors', anchors, 1, LIMITS.links);
  const [sides] = place.list('anchors, with a row for each level,', anchors, from.length, from.length);
  return place.list('a row of anchors', sides, 2, 2 * LIMITS.links).length >> 1;
}

function headOf({ module, args }: Row, blocks: Blocks, anchors: number | null, isSeparable: boolean) {
  const first = anchors === null ? 1 : 2;
  const masks = isSegment(module)
    ? { count: args.count(first, 'the number of masks', 32), channels: args.channels(first + 1, 256) }
    : null;
  args.checkAllRead(module);
  return (levels: Tensor[]): Pass =>
    anchors === null ? anchorFreeHead(blocks, levels, masks, isSeparable) : anchorHead(blocks, levels, masks, anchors);
}

function isSegment(module: string): boolean {
  return module.toLowerCase() === 'segment';
}
