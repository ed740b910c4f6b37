// From the options and an attempt's settings to its command line, its environment and its job.
import { defined } from '../contract/defined';
import type { Job } from '../contract/job';
import { Estimator } from '../estimate/estimator';
import { findModel } from '../estimate/models';
import { succeeds, withinRange } from '../estimate/usable';
import { launchedProcesses, recogniseCommand, type TrainerCommand } from '../formats/command-line';
import { launcherChoice, type DeviceChoice } from '../formats/device-choice';
import { guessJob } from '../launch/guess';
import { PROFILES } from '../trainers';
import type { Environment } from '../contract/environment';
import type { RunOptions } from './options';
import { ownDevices, type OwnDevices } from './own-devices';

/** All that may differ between attempts. */
export interface Settings {
  /** As on the command line, where YOLO counts all GPUs together. */
  batch: number | null;
  accumulation: number;
  workers: number | null;
  /** What remedies have set. */
  env: Record<string, string>;
  /** The room to wait for, after another process was in the way. */
  room: { freeBytes: number; gpus: number } | null;
  /** The epochs in the checkpoint to continue from. */
  epoch: number | null;
}

type Placeholder = 'batch' | 'accumulation' | 'workers' | 'epoch';

/** Doubled braces stand for the text itself. */
const PLACEHOLDER = /\{(\{(?:batch|accumulation|workers|epoch)\})\}|\{(batch|accumulation|workers|epoch)\}/g;
const PIN_MEMORY_VARIABLES = Object.values(PROFILES).flatMap((profile) => profile.pinMemoryVariable?.name ?? []);

export class Recipe {
  readonly #options: RunOptions;
  readonly #inherited = { ...process.env };
  readonly #placeholders: Set<string | undefined>;
  readonly #command: TrainerCommand | null;
  readonly #launcher: DeviceChoice | null;
  readonly #job: Partial<Job>;
  /** What the flags of the user's own script seem to say. It shapes retries, and never admission. */
  readonly #guess: Partial<Job>;

  /** Of a dry run. It then stands for the job. */
  #trace: object | null = null;

  readonly first: Settings;
  /** The effective batch that `auto` keeps. Null where none was given, or nothing would make up for a smaller one. */
  readonly keptBatch: number | null;
  /** Null where a launcher decides. */
  readonly gpus: number | null;
  /** How many GPUs share the batch of the command line. */
  readonly spread: number;

  constructor(options: RunOptions) {
    this.#options = options;
    const { args = [], env = {}, job = {}, workers = job.workers } = options;
    const isAuto = options.batchSize === 'auto';
    const batchSize = options.batchSize === 'auto' ? undefined : options.batchSize;
    const texts = [...args, ...Object.values(env)];
    this.#placeholders = new Set(
      texts.flatMap((text = '') => Array.from(text.matchAll(PLACEHOLDER), (match) => match[2])),
    );
    const draft: Settings = {
      batch: batchSize ?? job.batchSize ?? (isAuto ? 1 : null),
      accumulation: options.accumulation ?? job.gradientAccumulation ?? 1,
      workers: workers ?? null,
      env: {},
      room: null,
      epoch: null,
    };
    const words = this.#words(draft);
    this.#command = recogniseCommand(words);
    const { isAdvisory = false, job: read = {} } = this.#command ?? {};
    this.#job = { ...usable(isAdvisory ? {} : read), ...defined(job) };
    this.#guess = isAdvisory ? guessJob(words, this.#job) : {};
    this.#launcher = launcherChoice(words);
    this.gpus = this.#job.gpus ?? launchedProcesses(words) ?? this.#launcher?.list?.split(',').length ?? null;
    const trainer = this.#job.trainer ?? (job.model === undefined ? 'pytorch' : findModel(job.model).usualTrainer);
    this.spread = PROFILES[trainer].countsBatchOverGpus ? (this.gpus ?? 1) : 1;

    // What is written on the command line is what runs, unless the caller has asked for another value.
    const written = (name: Placeholder): TrainerCommand | null => (this.#placeholders.has(name) ? null : this.#command);
    const described = job.batchSize === undefined ? null : job.batchSize * this.spread;
    const stated = batchSize ?? written('batch')?.batchSize ?? described;
    this.first = {
      ...draft,
      batch: stated ?? (isAuto ? this.spread : null),
      accumulation: (this.#writesAccumulation && read.gradientAccumulation) || draft.accumulation,
      workers: options.workers ?? written('workers')?.job.workers ?? draft.workers,
    };
    const isStated = stated !== null || this.first.accumulation > 1;
    this.keptBatch = this.#accumulates && isStated ? this.first.batch! * this.first.accumulation : null;
    this.#checkPlaceholders();
    if (isAuto && !this.canSet('batch', this.first)) {
      throw new TypeError('batchSize (--batch-size) auto needs {batch} on the command line, where the value goes');
    }
    if (job.model === undefined) return;
    if (this.first.batch === null) throw new TypeError('job.model needs a batch size: give batchSize or job.batchSize');
    new Estimator(this.jobToAdmit(this.first) as Job, {}, 'runJob');
  }

  /** The trainer's own option. */
  get device(): string | null {
    return this.#command?.device ?? null;
  }

  /** Null for a command that runs where CUDA_VISIBLE_DEVICES says. */
  ownDevices(settings: Settings): OwnDevices | null {
    return ownDevices(this.#launcher, { device: this.device, trainer: this.#command?.job.trainer }, this.env(settings));
  }

  /** Whether a new value would reach the trainer. */
  canSet(name: 'batch' | 'workers', settings: Settings): boolean {
    if (settings[name] === null || recogniseCommand(this.#words(settings))?.ignoresArguments) return false;
    return this.#placeholders.has(name) || (this.#command?.takes(name) ?? false);
  }

  /** Whether more accumulation can make up for a smaller batch. */
  get keepsEffectiveBatch(): boolean {
    return this.#options.batchSize === 'auto' ? this.keptBatch !== null : this.#accumulates;
  }

  get #accumulates(): boolean {
    return this.has('accumulation') || this.#writesAccumulation;
  }

  get #writesAccumulation(): boolean {
    const command = this.has('batch') || this.has('accumulation') ? null : this.#command;
    return command !== null && command.takes('accumulation') && Boolean(command.job.gradientAccumulation);
  }

  has(name: Placeholder): boolean {
    return this.#placeholders.has(name);
  }

  args(settings: Settings): string[] {
    let words = this.#words(settings);
    for (const name of ['batch', 'workers'] as const) {
      const [command, value] = [recogniseCommand(words), settings[name]];
      if (!command?.takes(name) || value === null || command.ignoresArguments || this.has(name)) continue;
      const isAsked = value !== this.first[name] || this.#options[name === 'batch' ? 'batchSize' : name] !== undefined;
      if (isAsked && value !== (name === 'batch' ? command.batchSize : command.job.workers))
        words = command.with(name, value);
    }
    if (this.#writesAccumulation && settings.accumulation !== this.first.accumulation)
      words = recogniseCommand(words)?.with('accumulation', settings.accumulation) ?? words;
    return words.slice(1);
  }

  /** The command for a dry run, which fills in `{batch}` itself. */
  withOpenBatch(settings: Settings): { command: string; args: string[]; env: Environment } {
    const { command, args = [], env = {} } = this.#options;
    const open = (text: string): string =>
      text.replace(PLACEHOLDER, (whole) => (whole.includes('batch') ? whole : fill(whole, settings)));
    const words = [command, ...(this.has('batch') ? args.map(open) : this.args(settings))];
    // It looks only in the arguments.
    const variables = Object.entries(env).flatMap(([name, text]) =>
      text?.includes('{batch}') ? `${name}=${open(text)}` : [],
    );
    const [program, ...rest] = variables.length > 0 ? ['env', ...variables, ...words] : words;
    const filled = Object.entries(env).map(([name, text]) => [name, text && fill(text, settings)] as const);
    return { command: program!, args: rest, env: Object.fromEntries(filled) };
  }

  sizeBy(trace: object): void {
    this.#trace = trace;
  }

  /** The arguments and the values that `resume` adds. */
  resumeWords(settings: Settings): string[] {
    const { args = [], env = {} } = this.#options.resume ?? {};
    return [...args, ...Object.values(env)].map((text) => fill(text, settings));
  }

  /** What remedies and `resume` add. */
  addedEnv(settings: Settings): Record<string, string> {
    const resumed = Object.entries(settings.epoch === null ? {} : (this.#options.resume?.env ?? {}));
    return { ...Object.fromEntries(resumed.map(([name, text]) => [name, fill(text, settings)])), ...settings.env };
  }

  env(settings: Settings): Environment {
    const given = Object.entries(this.#options.env ?? {}).map(
      ([name, text]) => [name, text && fill(text, settings)] as const,
    );
    return { ...this.#inherited, ...Object.fromEntries(given), ...this.addedEnv(settings) };
  }

  job(settings: Settings): Partial<Job> {
    if (this.#trace) return this.#statedJob(settings);
    const accumulation = this.#writesAccumulation && withinRange({ gradientAccumulation: settings.accumulation });
    return { ...this.#guess, ...this.#statedJob(settings), ...accumulation };
  }

  /** No larger than the caller described it, whatever a script's flags say. */
  jobToAdmit(settings: Settings): Partial<Job> {
    const { batchSize, job } = this.#options;
    const most = this.#command?.isAdvisory && batchSize === undefined ? job?.batchSize : undefined;
    return this.#statedJob(
      most === undefined ? settings : { ...settings, batch: Math.min(most, settings.batch ?? most) },
    );
  }

  #statedJob(settings: Settings): Partial<Job> {
    const { PYTORCH_CUDA_ALLOC_CONF, PYTORCH_ALLOC_CONF } = this.env(settings);
    const isExpandable = /expandable_segments: *True/.test(PYTORCH_CUDA_ALLOC_CONF ?? PYTORCH_ALLOC_CONF ?? '');
    if (this.#trace) {
      return {
        model: { trace: this.#trace },
        batchSize: settings.batch!,
        ...(isExpandable && { expandableSegments: true }),
      };
    }
    const hasAccumulation = this.has('accumulation') || this.#options.accumulation !== undefined;
    return {
      ...this.#job,
      ...withinRange({
        batchSize: settings.batch === null ? undefined : Math.max(1, Math.floor(settings.batch / this.spread)),
        gradientAccumulation: hasAccumulation ? settings.accumulation : undefined,
        workers: settings.workers ?? undefined,
        gpus: this.gpus !== null && this.gpus > 1 ? this.gpus : undefined,
        expandableSegments: isExpandable || undefined,
        pinMemory: PIN_MEMORY_VARIABLES.some((name) => name in settings.env) ? false : undefined,
      }),
    };
  }

  #words(settings: Settings): string[] {
    const { command, args = [], resume } = this.#options;
    const resumed = settings.epoch === null ? [] : (resume?.args ?? []);
    return [command, ...[...args, ...resumed].map((text) => fill(text, settings))];
  }

  #checkPlaceholders(): void {
    const wanted = { batch: 'batchSize (--batch-size)', workers: 'workers (--workers)' };
    for (const name of ['batch', 'workers'] as const) {
      if (!this.has(name) || this.first[name] !== null) continue;
      throw new TypeError(`{${name}} has no value: give ${wanted[name]}, or write {{${name}}} for the text itself`);
    }
  }
}

/** The job, if `estimate` can take it. One read from a command line or a log may be anything. */
export function estimable(job: Partial<Job> | null | undefined): Job | null {
  if (job?.model === undefined || job.batchSize === undefined) return null;
  return succeeds(() => new Estimator(job as Job, {}, 'runJob')) ? (job as Job) : null;
}

function fill(text: string, settings: Settings): string {
  return text.replace(
    PLACEHOLDER,
    (whole, literal: string | undefined, name: Placeholder) => literal ?? `${settings[name] ?? whole}`,
  );
}

/** Without what the estimator would refuse. The trainer is the judge of its own arguments. */
function usable(job: Partial<Job>): Partial<Job> {
  return withinRange(job.model && succeeds(() => findModel(job.model!)) ? job : { ...job, model: undefined });
}
