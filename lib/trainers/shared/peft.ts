// PEFT's settings, which each trainer passes on under names of its own.
import { defined } from '../../contract/defined';
import type { Job, Lora, Quantization } from '../../contract/job';
import { keysOn, type ByModel, type Draft, type Link } from './draft';
import type { Keys } from './keys';

export const ALL_LINEAR = 'all-linear';

const HEADS: Readonly<Record<string, Job['head']>> = {
  causal_lm: 'causal-lm',
  seq_2_seq_lm: 'seq2seq',
  seq_cls: 'sequence-classification',
};

export function headOfTask(task = ''): Job['head'] {
  return Object.hasOwn(HEADS, task) ? HEADS[task] : undefined;
}

export function fourBit(type: string, isDouble: boolean): Quantization {
  // The two types take the same memory.
  return isDouble ? 'nf4-double' : type === 'fp4' ? 'fp4' : 'nf4';
}

/** In TRL's flags, or in the spellings that scripts commonly give them. */
export function quantizationIn(keys: Keys): Quantization | undefined {
  const bits = keys.count('bits', 'quantization_bit', 'quant_bits');
  const isOn = (n: number): boolean =>
    keys.isOn(`load_in_${n}bit`, `use_${n}bit`, `use_${n}bit_quantization`) || bits === n;
  const isDouble = keys.isOn('use_bnb_nested_quant', 'use_nested_quant', 'double_quant', 'bnb_4bit_use_double_quant');
  const [isFour, isEight, type] = [isOn(4), isOn(8), keys.word('bnb_4bit_quant_type', 'quant_type') ?? 'nf4'];
  return isFour ? fourBit(type, isDouble) : isEight ? 'int8' : undefined;
}

export function usesLora(keys: Keys): boolean | undefined {
  return keys.flag('use_peft', 'use_lora', 'lora_enable', 'use_peft_lora');
}

export function loraOf({ rank, targets, dropout, alsoTrain }: Lora): Lora {
  const unlessEmpty = (names?: readonly string[]) => (names?.length ? names : undefined);
  return { rank, ...defined({ targets: unlessEmpty(targets), dropout, alsoTrain: unlessEmpty(alsoTrain) }) };
}

/** Text in place of a list is a pattern for whole paths, unless it is only names. */
export function targetsIn(keys: Keys, key: string): { targets: string[] | undefined; byModel?: ByModel } {
  const given = keys.raw(key);
  if (typeof given !== 'string' || /^\[.*\]$|^[\w\s,-]*$/s.test(given)) return { targets: keys.list(key) };
  const pattern = patternOf(keys, key, `^(?:${keys.text(key)})$`);
  const job: ByModel['job'] = ({ projections }, { lora }) => {
    const paths = projections.filter((path) => pattern.test(path));
    const nameOf = (path: string): string => path.split('.').at(-1)!;
    const names = [...new Set(paths.map(nameOf))];
    const isEveryLayer = projections.filter((path) => names.includes(nameOf(path))).length === paths.length;
    return paths.length > 0 ? { lora: { ...lora!, targets: isEveryLayer ? names : paths } } : null;
  };
  return { targets: [ALL_LINEAR], byModel: { key, job } };
}

export function patternOf(keys: Keys, key: string, source: string): RegExp {
  try {
    return new RegExp(source);
  } catch {
    throw keys.refuse(`${key} is not a regular expression that can be read`);
  }
}

/** An adapter that is trained further keeps its own shape. */
export function savedAdapter(key: string, folder: string | undefined): Link | undefined {
  if (folder === undefined) return undefined;
  const read = (keys: Keys): Draft => {
    const draft = readAdapter(keys);
    return { ...draft, job: { lora: draft.job.lora }, revision: undefined };
  };
  return { key, target: `${folder}/adapter_config.json`, read, prevails: true };
}

export function isAdapter(keys: Keys): boolean {
  return keys.has('peft_type');
}

export function readAdapter(keys: Keys): Draft {
  const method = keys.text('peft_type')?.toUpperCase();
  const { targets, byModel } = targetsIn(keys, 'target_modules');
  const task = keys.word('task_type');
  const rank = keys.count('r') || 8;
  return {
    job: {
      model: keys.text('base_model_name_or_path'),
      head: headOfTask(task),
      lora: loraOf({ rank, targets, dropout: keys.number('lora_dropout'), alsoTrain: keys.list('modules_to_save') }),
    },
    revision: keys.text('revision'),
    byModel: [byModel],
    unmodelled: [
      method !== 'LORA' && `peft_type ${method}, taken as LoRA`,
      task !== undefined && !headOfTask(task) && `task_type ${task.toUpperCase()}`,
      ...keysOn(keys, 'use_dora', 'rank_pattern', 'layers_to_transform', 'layer_replication', 'exclude_modules'),
      ...keysOn(keys, 'target_parameters', 'trainable_token_indices'),
    ],
  };
}
