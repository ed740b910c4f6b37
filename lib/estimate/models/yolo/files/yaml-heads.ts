// The heads that a .yaml file may end with. The first argument of each is the number of classes.
import type { Tensor } from '../../../graph/graph';
import type { Model, Pass } from '../../model';
import { anchorFreeHead, DETECTION, type Task } from '../anchor-free-head';
import { anchorHead } from '../anchor-head';
import type { Blocks } from '../blocks';
import { detectorDefaults } from '../detector';
import type { Masks } from '../prototypes';
import { classifyHead } from '../tasks/classify';
import { orientedBoxes } from '../tasks/oriented';
import { pose, poseWithSpread, type Keypoints } from '../tasks/pose';
import { fusedSegmentation, segmentation } from '../tasks/segment';
import { LIMITS } from './layers';
import type { Arguments } from './yaml-arguments';

/** A file's keys, in lower case. */
export type Keys = ReadonlyMap<string, unknown>;

interface Context {
  keys: Keys;
  blocks: Blocks;
  classes: number;
  /** How many feature maps the head reads. */
  levels: number;
  isSeparable: boolean;
}

interface Head {
  traits: Pick<Model, 'usualTrainer' | 'defaults' | 'habits' | 'notes'>;
  run(levels: Tensor[]): Pass;
}

type Reader = (args: Arguments, context: Context) => Head;

const USUAL_BINS = 16;
const COCO_KEYPOINTS = [17, 3];
const MOST_KEYPOINTS = 1000;
const CLASSIFIED_IMAGE_SIZE = 224;

export const HEADS: Readonly<Record<string, Reader>> = {
  Detect: (args, context) =>
    args.at(1) === undefined ? anchorFree(args, context, DETECTION) : anchored(args, context),
  // YOLOv5's has its anchors before the same arguments.
  Segment: (args, context) =>
    args.at(1) === undefined || (typeof args.at(1) === 'number' && args.at(3) === undefined)
      ? anchorFree(args, context, segmentation(masksIn(args, 1)))
      : anchored(args, context, masksIn(args, 2)),
  Segment26: (args, context) => anchorFree(args, context, fusedSegmentation(masksIn(args, 1))),
  Pose: withKeypoints(pose),
  Pose26: withKeypoints(poseWithSpread),
  OBB: oriented,
  OBB26: oriented,
  Classify: ({ place }, { blocks, classes }) => ({
    traits: {
      usualTrainer: 'ultralytics',
      defaults: { imageSize: CLASSIFIED_IMAGE_SIZE, classes },
      // torchvision's transforms deliver floats, cropped to the size.
      habits: {
        ultralytics: { loadsBytes: false, validation: { batchFactor: 2, padsByStride: false, half: 'if-mixed' } },
      },
    },
    run(levels) {
      place.checkSameArea(levels);
      return classifyHead(blocks, levels);
    },
  }),
};

function anchorFree(args: Arguments, context: Context, task: Task, traits: Partial<Head['traits']> = {}): Head {
  const { keys, blocks, classes, isSeparable } = context;
  const bins = args.place.whole('reg_max', keys.get('reg_max') ?? USUAL_BINS, 1, LIMITS.window);
  const options = { bins, isSeparable, isEndToEnd: isEndToEnd(args, keys) };
  return {
    traits: { usualTrainer: 'ultralytics', defaults: detectorDefaults(undefined, classes), ...traits },
    run: (levels) => anchorFreeHead(blocks, levels, task, options),
  };
}

function anchored(args: Arguments, { keys, blocks, classes, levels }: Context, masks: Masks | null = null): Head {
  if (isEndToEnd(args, keys)) throw args.place.error('end2end is not supported in a head with anchors');
  const anchors = anchorsIn(args, keys, levels);
  return {
    traits: { usualTrainer: 'yolov5', defaults: detectorDefaults(undefined, classes) },
    run: (maps) => anchorHead(blocks, maps, masks, anchors),
  };
}

function withKeypoints(taskOf: (keypoints: Keypoints) => Task): Reader {
  return (args, context) => {
    const { place } = args;
    const given = args.at(1) === 'kpt_shape' ? context.keys.get('kpt_shape') : (args.at(1) ?? COCO_KEYPOINTS);
    const [first, second] = place.list('kpt_shape', given, 2, 2);
    const count = place.whole('the number of keypoints', first, 1, MOST_KEYPOINTS);
    const values = place.whole('the values of a keypoint', second, 2, 3);
    const notes = [`kpt_shape: [${count}, ${values}]. If the data set has another, give the model's .yaml with that.`];
    return anchorFree(args, context, taskOf({ count, values }), { notes });
  };
}

function oriented(args: Arguments, context: Context): Head {
  return anchorFree(args, context, orientedBoxes(args.count(1, 'the number of angles', 1)), {
    // Unlike the other tasks, it does not double the batch.
    habits: { ultralytics: { validation: { batchFactor: 1, padsByStride: true, half: 'if-mixed' } } },
    notes: [
      'Aerial images can have hundreds of objects, which take far more memory. If yours do, give labelsPerImage.',
    ],
  });
}

function isEndToEnd({ place }: Arguments, keys: Keys): boolean {
  return place.flag('end2end', keys.get('end2end') ?? false);
}

function masksIn(args: Arguments, first: number): Masks {
  return { count: args.count(first, 'the number of masks', 32), channels: args.channels(first + 1, 256) };
}

/** The number in each cell. */
function anchorsIn(args: Arguments, keys: Keys, levels: number): number {
  const { place } = args;
  const anchors = args.at(1) === 'anchors' ? keys.get('anchors') : args.at(1);
  if (!Array.isArray(anchors)) return place.whole('anchors', anchors, 1, LIMITS.links);
  const [sides] = place.list('anchors, with a row for each level,', anchors, levels, levels);
  return place.list('a row of anchors', sides, 2, 2 * LIMITS.links).length >> 1;
}
