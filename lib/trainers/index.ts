import { axolotl } from './axolotl';
import { fastai } from './fastai';
import { keras } from './keras';
import { lightning } from './lightning';
import { llamaFactory } from './llama-factory';
import { metricLogger } from './metric-logger';
import { mmengine } from './mmengine';
import type { Output } from './profile';
import { pytorch } from './pytorch';
import { tao } from './tao';
import { torchtitan } from './torchtitan';
import { torchtune } from './torchtune';
import { transformers } from './transformers';
import { trl } from './trl';
import { ultralytics } from './ultralytics';
import { yolor } from './yolor';
import { yolov5 } from './yolov5';

/** The values of a job's `trainer`. Where two could claim a command, a line or a traceback, the earlier has it. */
export const PROFILES = {
  pytorch,
  ultralytics,
  yolov5,
  yolor,
  fastai,
  lightning,
  axolotl,
  'llama-factory': llamaFactory,
  torchtune,
  trl,
  transformers,
  tao,
  mmengine,
};

/** With those whose output is all that we know. */
export const OUTPUTS: Record<string, Output> = { ...PROFILES, keras, 'metric-logger': metricLogger, torchtitan };

export type Trainer = keyof typeof PROFILES;
export const TRAINERS = Object.keys(PROFILES) as Trainer[];

/** One part of every trainer that has it, in order. What several share comes once. */
export function ofEveryTrainer<Part>(pick: (trainer: Output) => Part | undefined): Part[] {
  return [...new Set(Object.values(OUTPUTS).map(pick))].filter((part) => part !== undefined);
}
