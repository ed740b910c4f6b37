// Traces the model of a Hugging Face config that is not built in.
import * as v from 'valibot';
import { defined } from '../contract/defined';
import { WatchGpuError } from '../contract/error';
import type { Job } from '../contract/job';
import { CHECKED_LATER, checkOptions, wrongType } from '../contract/misuse';
import { isRecord } from '../contract/schemas';
import { checkJob } from '../estimate/job-check';
import type { Model } from '../estimate/models/model';
import type { TraceV2 } from '../estimate/models/trace/format';
import { variantOf, type Variant } from '../estimate/models/trace/variants';
import { checkpointOf, skipsLayers } from '../estimate/models/transformers/checkpoint';
import { ConfigReader, MOST } from '../estimate/models/transformers/config-reader';
import type { Settings } from '../estimate/settings';
import { setUp } from '../estimate/setup';
import { checkPython, PYTHON_OPTIONS, type PythonOptions } from './python';
import { traceOf, type Trace } from './trace-model';

export interface TraceConfigOptions extends PythonOptions {
  /** What the trace must answer for. Batch size, length, LoRA and the like can be changed afterwards. */
  job?: Partial<Job> | undefined;
}

export interface ConfigRequest {
  config: object;
  options: Partial<Pick<Settings, 'head' | 'attention' | 'classes' | 'imageSize' | 'sequenceLength'>>;
  /** The first is the job's own. */
  variants: Variant[];
  variantsBefore5: Variant[];
}

const NOT_CAUSAL = /For(MaskedLM|\w+Classification|QuestionAnswering)$/;
const SIZE_LIMITS = { num_hidden_layers: MOST.layers, hidden_size: MOST.features, vocab_size: MOST.entries };
const WIDENED_FP8 = 'fp8 weights (taken as bf16)';

/** Builds the model with the user's own transformers, with no weights, network or remote code, and traces it. */
export async function traceConfig(config: object, options: TraceConfigOptions = {}): Promise<Trace> {
  checkOptions('traceConfig', options, { ...PYTHON_OPTIONS, ...v.entriesFromList(['job'], CHECKED_LATER) });
  checkPython(options);
  const request = configRequestFrom(config, options.job);
  return completed((await traceOf(request, options)) as TraceV2, config);
}

export function configRequestFrom(config: object, given: Partial<Job> = {}): ConfigRequest {
  if (!isRecord(given)) throw wrongType('job', 'an object', given);
  const job: Job = { batchSize: 1, ...(defined(given) as object), model: { config } };
  const reader = new ConfigReader(config);
  checkJob(job);
  checkIsOfTransformers(reader);
  const outline = outlineOf(reader, job);
  const settingsWith = (transformersVersion?: string): Settings =>
    setUp({ transformersVersion, ...(defined(job) as Job) }, outline).settings;
  const settings = settingsWith('5.0');
  // What neither the job nor its trainer chooses is left to the model.
  const chosen = {
    head: job.head,
    attention: settings.attention === outline.defaults.attention ? job.attention : settings.attention,
    sequenceLength: settings.sequenceLength ?? undefined,
    classes: job.classes,
    imageSize: settings.imageSize ?? undefined,
  };
  return {
    config,
    options: defined(chosen),
    variants: variantsFor(settings),
    variantsBefore5: variantsFor(settingsWith('4.57')),
  };
}

/** Adds what is read from the config, and words what the tracer found. */
export function completed(answer: TraceV2 & { absentInputs?: string[] }, config: object): TraceV2 {
  const { absentInputs = [], ...trace } = answer;
  const { checkpoint, caveats } = storageOf(new ConfigReader(config));
  return { ...trace, checkpoint, caveats: [...absentInputs.map((kind) => `${kind} (text only)`), ...caveats] };
}

function checkIsOfTransformers(config: ConfigReader): void {
  const type = config.raw('model_type');
  if (type === undefined && (config.raw('_class_name') ?? config.raw('_diffusers_version')) !== undefined) {
    throw new WatchGpuError(
      'bad-config',
      'The config is of diffusers, and only those of transformers can be built from the file alone. Build the model and its loss in a file for `watchgpu trace`.',
    );
  }
  if (typeof type !== 'string' || !/^[\w.-]{1,80}$/.test(type)) {
    throw config.refuse('model_type', 'the name of a model of transformers');
  }
  // A slip here would have Python building layers for hours.
  for (const part of [config, textPartOf(config)]) {
    for (const [key, most] of Object.entries(SIZE_LIMITS))
      if (typeof part.raw(key) === 'number') part.size(key, 1, most);
  }
}

function textPartOf(config: ConfigReader): ConfigReader {
  return isRecord(config.raw('text_config')) ? new ConfigReader(config.raw('text_config')) : config;
}

function storageOf(config: ConfigReader): { checkpoint: NonNullable<TraceV2['checkpoint']>; caveats: string[] } {
  const stored = { ...defined(checkpointOf(textPartOf(config))), ...defined(checkpointOf(config)) };
  // transformers cannot train fp8 weights, so they are widened first.
  if (stored.foreignQuantization === 'fp8') return { checkpoint: { precision: 'bf16' }, caveats: [WIDENED_FP8] };
  return { checkpoint: stored, caveats: skipsLayers(config) ? ['llm_int8_skip_modules'] : [] };
}

/** Enough of a model to fill in a job's defaults by. */
function outlineOf(config: ConfigReader, job: Job): Model {
  const isCausal = job.head
    ? job.head === 'causal-lm'
    : !NOT_CAUSAL.test(config.architecture()) && config.raw('is_encoder_decoder') !== true;
  const head = job.head ?? (isCausal ? 'causal-lm' : undefined);
  return {
    name: 'this model',
    usualTrainer: 'transformers',
    defaults: {
      sequenceLength: undefined,
      imageSize: undefined,
      head,
      attention: 'sdpa',
      ...(isCausal && { loss: 'full' }),
    },
    ...(head && { heads: [head] }),
    hasCheckpoints: true,
    lora: { targets: [] },
    checkpoint: storageOf(config).checkpoint,
    forward: () => {
      throw new Error('An outline cannot be run.');
    },
  };
}

/** A job on fp32 weights also gets bf16, on which most of `plan`'s remedies rest. */
function variantsFor(settings: Settings): Variant[] {
  const own = variantOf(settings);
  const isHalf = own.precision === 'fp16' || own.precision === 'bf16';
  return isHalf ? [own] : [own, { precision: 'bf16', autocast: false, isQuantized: false }];
}
