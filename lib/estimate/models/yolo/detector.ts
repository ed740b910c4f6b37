import type { Job } from '../../../contract/job';
import type { Model } from '../model';
import { USUAL_LABELS_PER_IMAGE } from './losses/labels';

export const COCO_CLASSES = 80;

export function detectorDefaults(imageSize: Job['imageSize'] = 640, classes = COCO_CLASSES): Model['defaults'] {
  return { imageSize, classes, labelsPerImage: USUAL_LABELS_PER_IMAGE };
}
