// Reads a launch file or a command line, and the files that it names.
import { join } from 'node:path';
import { WatchGpuError } from '../contract/error';
import { recogniseCommand } from '../formats/command-line';
import { PROFILES } from '../trainers';
import { isDeepSpeed, readDeepSpeed } from '../trainers/shared/deepspeed';
import type { Draft, Link } from '../trainers/shared/draft';
import { Keys, type Values } from '../trainers/shared/keys';
import { isAdapter, readAdapter } from '../trainers/shared/peft';
import { asAccelerateFile, isAccelerate, readAccelerate, shippedConfig } from './accelerate';
import { COMMAND, GPU_COUNT, readByTrainer, splitCommand } from './command';
import { LARGEST_DOCUMENT_BYTES, parseDocument } from './document';
import { absolute, around, findFile, readText, type Surroundings } from './files';
import { hubHome } from './hub';

export interface Drafts {
  /** The earlier overrides the later. */
  drafts: Draft[];
  /** Where their model is looked for. */
  where: Surroundings;
}

/** Null where the file is no launch file. */
export async function draftsOfFile(
  path: string,
  text: string,
  document: Values,
  start: Surroundings,
): Promise<Drafts | null> {
  const keys = new Keys(
    path,
    document,
    ...Object.values(PROFILES).map(({ launch }) => launch?.inComments?.(text) ?? {}),
  );
  const draft = isAdapter(keys)
    ? { ...readAdapter(keys), modelFolder: join(path, '..') }
    : isAccelerate(keys)
      ? readAccelerate(keys)
      : (readByTrainer(keys, isYaml(path)) ?? (isDeepSpeed(keys) ? readDeepSpeed(keys) : null));
  if (!draft) return null;
  const where = around(path, start);
  return { drafts: [...(await withLinks(draft, keys, where)), ...(await launcherIn(keys, where))], where };
}

export async function draftsOfCommand(words: readonly string[], start: Surroundings): Promise<Drafts> {
  const { trainer, file, overrides, implied = {}, accelerateFlags, launcher } = splitCommand(words);
  if (!trainer) {
    const job = recogniseCommand(words)?.job;
    if (job?.trainer && !PROFILES[job.trainer].launch) return { drafts: [{ job, isModelLocal: true }], where: start };
  }
  // A script's --config may be a file of its own kind, beside flags that say enough.
  const isSpare = !trainer && readByTrainer(new Keys(COMMAND, overrides, implied), false) !== null;
  const path = file === undefined ? null : isSpare ? await findFile(file, start) : absolute(file, start.folders[0]!);
  const keys = path
    ? new Keys(`${path} or the command`, overrides, await documentAt(path), implied)
    : new Keys(COMMAND, overrides, implied);
  const draft = readByTrainer(keys, path !== null && isYaml(path), trainer);
  if (!draft) {
    throw new WatchGpuError(
      'bad-config',
      "The command does not say what it trains: it is no known trainer's, and has neither --per_device_train_batch_size nor --model_name_or_path. Give the model and its options instead.",
    );
  }
  const where = path ? around(path, start) : start;
  const drafts = [
    ...(await withLinks(draft, keys, where)),
    launcher,
    ...(accelerateFlags ? await accelerateOf(accelerateFlags, keys, where) : await launcherIn(keys, where)),
    { job: {}, unmodelled: [file !== undefined && !path && missing('config', file)] },
  ];
  return { drafts, where };
}

/** TRL's file may hold its launcher's settings too. */
async function launcherIn(keys: Keys, where: Surroundings): Promise<Draft[]> {
  if (isAccelerate(keys) || !keys.has('accelerate_config', 'num_processes')) return [];
  return accelerateOf({ num_processes: keys.raw('num_processes') }, keys, where);
}

async function accelerateOf(flags: Values, trainerKeys: Keys, where: Surroundings): Promise<Draft[]> {
  const overrides = asAccelerateFile(flags);
  const named = new Keys(COMMAND, flags).text('config_file') ?? trainerKeys.text('accelerate_config');
  const path = await findFile(named ?? join(hubHome(where.env), 'accelerate', 'default_config.yaml'), where);
  const document = path ? await documentAt(path) : shippedConfig(named ?? '');
  const keys = new Keys(path ?? COMMAND, overrides, document ?? {});
  const drafts = await withLinks(readAccelerate(keys), keys, path ? around(path, where) : where);
  const isMissing = named !== undefined && !document;
  return [...drafts, { job: {}, open: { gpus: GPU_COUNT }, unmodelled: [isMissing && missing('accelerate', named)] }];
}

/** The files that a link leads to name no others. */
async function withLinks(draft: Draft, { source }: Keys, where: Surroundings): Promise<Draft[]> {
  const drafts = [draft];
  for (const link of draft.links ?? []) {
    if (link) drafts[link.prevails ? 'unshift' : 'push'](await follow(link, source, where));
  }
  return drafts;
}

async function follow(link: Link, source: string, where: Surroundings): Promise<Draft> {
  const { key, target, isOptional } = link;
  if (typeof target !== 'string') return link.read(new Keys(`${source}, in ${key}`, target));
  const path = await findFile(target, where);
  if (path) return link.read(new Keys(path, await documentAt(path)));
  return { job: {}, unmodelled: [!isOptional && missing(key, target)] };
}

function missing(key: string, path: string): string {
  return `the ${key} file ${path}, which is missing`;
}

async function documentAt(path: string): Promise<Values> {
  return parseDocument(await readText(path, LARGEST_DOCUMENT_BYTES), path);
}

function isYaml(path: string): boolean {
  return !/\.json$/i.test(path);
}
