// Joins the drafts of a trainer, its linked files and its launcher into one job.
import { defined } from '../contract/defined';
import type { Job, Lora } from '../contract/job';
import { ALL_LINEAR, isNamedBy, isWithin } from '../estimate/graph/modules';
import type { Draft } from '../trainers/shared/draft';
import { GPU_COUNT } from './command';
import { factsOf, type ModelFacts } from './outline';

/** Where it shares the embedding's weights, it has none of its own. */
const TIED_HEAD = 'lm_head';
const LONGEST_REMARK = 300;
const MOST_REMARKS = 50;

/** The earlier draft overrides the later, and `given` overrides all. Its `model` is the resolved one. */
export function settle(drafts: readonly Draft[], given: Partial<Job>): Partial<Job> {
  const { lora: givenLora, zero: givenZero, unmodelled: givenRemarks = [], ...overrides } = defined(given);
  const first = <Field extends keyof Draft>(field: Field): Draft[Field] | undefined =>
    drafts.find((draft) => draft[field] !== undefined)?.[field];
  const jobs = drafts.map(({ job }) => defined(job));
  const offload = [...new Set(jobs.flatMap((job) => job.offload ?? []))];
  const stated = joined<Partial<Job>>([
    overrides,
    {
      offload: offload.length > 0 ? offload : undefined,
      checkpointing: jobs.some((job) => job.checkpointing) || undefined,
    },
    ...jobs.map((job) => ({ ...job, offload: undefined })),
  ]);
  let job = joined([stated, ...drafts.map(({ defaults }) => defaults ?? {})]);
  if (first('alwaysShards') && (job.gpus ?? 1) > 1) job.sharding ??= 'fsdp';
  // Another way of sharding may have no place for what the file offloads.
  if (job.offload && !overrides.offload && job.sharding !== 'zero3' && job.sharding !== 'fsdp')
    job.offload = job.offload.filter((part) => part !== 'parameters');

  const facts = factsOf(job);
  const remarks = drafts.flatMap((draft) => draft.unmodelled ?? []);
  const byModel = drafts.flatMap((draft) => draft.byModel ?? []).filter((step) => step !== undefined);
  if (byModel.length > 0 || job.lora?.targets || job.lora?.alsoTrain) {
    const outline = facts.outline();
    for (const step of byModel) {
      const change = step.job(outline, job);
      job = { ...job, ...change, ...overrides };
      if (!change && job.model !== undefined) remarks.push(step.key);
    }
    if (job.lora && outline.projections.length > 0) job.lora = asPeftMatches(job.lora, outline, remarks);
  }
  if (givenLora) job.lora = { ...job.lora, ...defined(givenLora) } as Lora;
  if (givenZero) job.zero = { ...job.zero, ...defined(givenZero) };
  if (job.precision === undefined) job = { ...job, ...precisionOf(job, facts, first), ...overrides };

  const open = joined([
    ...drafts.map((draft) => draft.open ?? {}),
    job.sharding && drafts.length > 0 ? { gpus: GPU_COUNT } : {},
  ]);
  for (const [option, words] of Object.entries(open)) if (!(option in stated)) remarks.push(words);
  const unmodelled = [...new Set(remarks.filter((remark) => typeof remark === 'string'))]
    .slice(0, MOST_REMARKS)
    .map((remark) => remark.slice(0, LONGEST_REMARK))
    .concat(givenRemarks);
  return {
    ...defined({ trainer: job.trainer, model: job.model }),
    ...job,
    ...(unmodelled.length > 0 && { unmodelled }),
  };
}

function joined<Fields extends object>(parts: readonly Fields[]): Fields {
  return parts.reduceRight((whole, part) => ({ ...whole, ...defined(part) }), {} as Fields);
}

/** `precision` is that of the weights. */
function precisionOf(
  { sharding, lora, quantization }: Partial<Job>,
  facts: ModelFacts,
  first: <Field extends keyof Draft>(field: Field) => Draft[Field] | undefined,
): Partial<Job> {
  const [chosen, mixed] = [first('weights'), first('mixed')];
  if (chosen === undefined && mixed === undefined) return {};
  // DeepSpeed converts the weights, and keeps the fp32 copy that `sharding` implies.
  if (mixed && sharding?.startsWith('zero')) return { precision: mixed };
  const loaded = (chosen === 'stored' ? facts.stored : (chosen ?? facts.loaded)) ?? mixed;
  // So does accelerate widen what FSDP trains under mixed precision.
  const isWidened = !lora && !quantization && (first('widensTrained') || (mixed && sharding === 'fsdp'));
  const weights = isWidened ? 'fp32' : loaded;
  if (weights === undefined) return {};
  if (weights === 'fp32') return { precision: mixed ? `amp-${mixed}` : 'fp32' };
  return { precision: weights, autocast: mixed !== undefined };
}

/** PEFT passes over a name that the model lacks, so long as one matches. */
function asPeftMatches(
  { targets, alsoTrain, ...lora }: Lora,
  { modules, projections, synonyms }: ReturnType<ModelFacts['outline']>,
  remarks: unknown[],
): Lora {
  const isLayer = (name: string): boolean =>
    name === ALL_LINEAR || projections.some((path) => isNamedBy(path, synonyms?.get(name) ?? name));
  const hasWeights = (name: string): boolean => modules.some((path) => isWithin(path, name));
  remarks.push(
    ...(targets ?? []).filter((name) => !isLayer(name) && hasWeights(name)).map((name) => `adapters on ${name}`),
    ...(alsoTrain ?? [])
      .filter((name) => !hasWeights(name) && name === TIED_HEAD)
      .map((name) => `a trained copy of ${name}`),
  );
  const matched = {
    targets: targets?.some(isLayer) ? targets.filter(isLayer) : targets,
    alsoTrain: alsoTrain?.filter(hasWeights),
  };
  return { ...lora, ...defined(matched) };
}
