// A model from the .yaml of YOLOv5 or of the Ultralytics package.
import { imageBatch, type Model } from '../../model';
import { Blocks } from '../blocks';
import { scaleOf, type Scale } from '../scale';
import { checkWeights, LIMITS, Place, quote, runLayers, totalStride, type Layer } from './layers';
import { activationNamed, Arguments } from './yaml-arguments';
import { HEADS, type Keys } from './yaml-heads';
import { MODULES, type Dialect } from './yaml-modules';

/** `[from, repeats, module, arguments]`. */
interface Row {
  place: Place;
  from: number[];
  repeats: number;
  module: string;
  args: Arguments;
}

const FILE = new Place('The YOLO config');
const IS_HEAD = Object.fromEntries(Object.keys({ ...MODULES, ...HEADS }).map((name) => [name, name in HEADS]));
const MULTIPLES = ['depth_multiple', 'width_multiple'];
const LEAST_STRIDE = 32;
const LARGEST_MULTIPLE = 100;

export function isYoloYaml(document: object): boolean {
  const keys = keysOf(document);
  return !keys.has('model_type') && (keys.has('backbone') || keys.has('head'));
}

export function modelFromYaml(document: object, lines: ReadonlyMap<unknown, number> = new Map()): Model {
  const keys = keysOf(document);
  const { scale, size, notes, caveats = [] } = scaleIn(keys);
  const rows = rowsOf(keys, lines, scale);
  const has = (pattern: RegExp): boolean => rows.some(({ module }) => pattern.test(module));
  const { place, module, args, from } = rows.pop()!;
  const blocks = new Blocks(keys.has('activation') ? activationNamed(FILE, keys.get('activation')) : undefined);
  const classes = FILE.whole('nc', typeof args.at(0) === 'number' ? args.at(0) : keys.get('nc'), 1, LIMITS.classes);
  const context = { keys, blocks, classes, levels: from.length, isSeparable: has(/^(c3k2|a2c2f)$/i) };
  const head = place.choose('layer', module, HEADS)(args, context);
  args.checkAllRead(module);
  const dialect = { blocks, firstKernel: head.traits.usualTrainer === 'yolov5' ? 1 : 3, size };
  const layers = rows.map((row) => layerOf(row, dialect));
  const linked = layers.flatMap((layer, index) => layer.from.filter((position) => position !== index - 1));
  const colors = FILE.whole('ch', keys.get('channels') ?? keys.get('ch') ?? 3, 1, LIMITS.channels);
  return {
    name: 'the YOLO config',
    ...head.traits,
    imageStride: Math.max(LEAST_STRIDE, totalStride(layers)),
    hasCheckpoints: true,
    ...(has(/^c3tr$/i) && { lora: { targets: ['q', 'v'] } }),
    notes: [...notes, ...(head.traits.notes ?? [])],
    caveats,
    forward(graph) {
      const outputs = runLayers('model', layers, imageBatch(graph, colors), null);
      const known = graph.parameters.length;
      const pass = graph.block(`model.${layers.length}`, () => head.run(from.map((position) => outputs[position]!)));
      checkWeights(place, graph, known);
      // The outputs that later layers read are in a list until the forward pass ends.
      graph.hold(...[...linked, ...from].map((position) => outputs[position]!));
      return pass;
    },
  };
}

function keysOf(mapping: object): Keys {
  const entries = Object.entries(mapping as Record<string, unknown>).filter(([, value]) => (value ?? '') !== '');
  return new Map(entries.map(([key, value]) => [key.toLowerCase(), value]));
}

function scaleIn(keys: Keys): { scale: Scale; size: string; notes: string[]; caveats?: string[] } {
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
    caveats: isAssumed ? [`any scale but ${size}, the config's first (add a line such as "scale: s")`] : [],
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
    const isHead = place.choose('layer', name, IS_HEAD);
    if (isHead !== (index === rows.length - 1)) {
      throw place.error(
        isHead
          ? `${name} must be the last layer`
          : 'the last layer must be Detect or Segment, or another head, so the file may be cut short',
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
