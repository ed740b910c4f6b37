// A model from a darknet .cfg.
import { imageBatch, type Model } from '../../model';
import { anchorPass, predictionChannels } from '../anchor-head';
import { detectorDefaults } from '../detector';
import { Routes } from '../routes';
import { anchorsOf, filtersIn, READERS, type Run } from './darknet-layers';
import { parseSections, type Section } from './darknet-text';
import { LIMITS, runLayers, totalStride, type Layer } from './layers';

export const MISH_NOTE =
  'Mish runs as three PyTorch ops. The mish-cuda package fuses them, and needs much less memory.';
const PORT_NOTE = "The .cfg is estimated as YOLOR's PyTorch port runs it. Darknet itself allocates differently.";

/** Options that change a layer's weights or shape in ways that are not modelled. Most others only steer training. */
const UNSUPPORTED = [
  'stride_x',
  'stride_y',
  'antialiasing',
  'share_index',
  'maxpool_depth',
  'weights_type',
  'atoms',
  'reverse',
];

export function modelFromDarknet(text: string): Model {
  const [net, ...sections] = parseSections(text) as [Section, ...Section[]];
  if (net.type !== 'net' && net.type !== 'network') throw net.place.error('the first section must be [net]');
  const layers = sections.map(layerOf);
  const last = sections.at(-1) ?? net;
  if (last.type !== 'yolo') throw last.place.error('the last section must be [yolo], so the file may be cut short');

  const heads = sections.filter(({ type }) => type === 'yolo');
  const classes = classesOf(heads);
  const predictors = new Map(heads.flatMap((head) => predictorsOf(head, sections, classes)));
  const [height, width] = ['height', 'width'].map((key) => net.whole(key, undefined, 1, LIMITS.imageSide));
  const colors = net.whole('channels', 3, 1, LIMITS.channels);
  const hasMish = sections.some((section) => section.text('activation') === 'mish');
  return {
    name: 'the darknet config',
    usualTrainer: 'yolor',
    defaults: detectorDefaults(height === width ? height : [height!, width!], classes),
    imageStride: totalStride(layers),
    hasCheckpoints: true,
    notes: [PORT_NOTE, ...(hasMish ? [MISH_NOTE] : []), ...unusedAnchors(heads)],
    forward(graph) {
      const routes = new Routes(graph);
      const filtersOf = (section: Section): number =>
        predictors.has(section)
          ? predictionChannels(graph.settings.classes!, predictors.get(section))
          : filtersIn(section);
      const outputs = runLayers('module_list', layers, imageBatch(graph, colors), { graph, routes, filtersOf });
      const grids = outputs.filter((_, index) => sections[index]!.type === 'yolo');
      routes.end();
      return anchorPass(graph, grids);
    },
  };
}

function layerOf(section: Section, index: number, sections: Section[]): Layer<Run> {
  const { place, type } = section;
  const layer = { place, from: [index - 1], ...place.choose('layer', type, READERS)(section, index) };
  const option = UNSUPPORTED.find((key) => !['0', 'none'].includes(section.text(key) ?? '0'));
  if (option) throw section.placeOf(option).error(`${option} is not supported`);
  if (layer.from.some((position) => sections[position]?.type === 'yolo')) {
    throw place.error('a layer cannot read a [yolo]; it needs a [route] to the features before it');
  }
  return layer;
}

function classesOf(heads: readonly Section[]): number {
  const counts = heads.map((head) => head.whole('classes', undefined, 1, LIMITS.classes));
  const odd = heads.find((_, i) => counts[i] !== counts[0]);
  if (odd) throw odd.placeOf('classes').error(`classes must be ${counts[0]}, as in the first [yolo]`);
  return counts[0]!;
}

/** The sections whose `filters` follow from the classes of a [yolo], each with its anchors in a cell. */
function predictorsOf(head: Section, sections: readonly Section[], classes: number): [Section, number][] {
  const found: Section[] = [];
  let index = sections.indexOf(head) - 1;
  for (; /^(control|shift)_channels$/.test(sections[index]?.type ?? ''); index--) {
    found.push(sections[sections[index]!.links('from', index)[0]!] ?? head);
  }
  if (!sections[index]?.type.startsWith('conv')) throw head.place.error('a [yolo] must follow a [convolutional]');
  const anchors = anchorsOf(head);
  const needed = predictionChannels(classes, anchors);
  return [sections[index]!, ...found].map((section) => {
    if (filtersIn(section) === needed) return [section, anchors];
    const reason = `(${classes} classes + 5) x ${anchors} anchors`;
    throw section.placeOf('filters').error(`filters must be ${needed}, which is ${reason}; got ${filtersIn(section)}`);
  });
}

/** A file that ends after one of its heads is valid, and this is the only sign of it. */
function unusedAnchors(heads: readonly Section[]): string[] {
  const used = heads.reduce((count, head) => count + anchorsOf(head), 0);
  const declared = heads[0]!.whole('num', used, 1, LIMITS.channels);
  return used < declared ? [`The .cfg's heads use ${used} of its ${declared} anchors. Check that it is complete.`] : [];
}
