// Which GPUs a command line picks for itself, whatever CUDA_VISIBLE_DEVICES it is given.
export interface DeviceChoice {
  /** The option that picks them, for messages. */
  by: string;
  /** As a value of CUDA_VISIBLE_DEVICES. Null where the command decides as it runs. */
  list: string | null;
}

const DEEPSPEED = /(?:^|[/\\])deepspeed(?:\.exe)?$|^deepspeed\.launcher\.runner$/;
const ACCELERATE = /(?:^|[/\\])accelerate(?:\.exe)?$/;
const ENV = /(?:^|\/)env$/;
const SCRIPT = /\.py$/;
const NUMBERS = /^\d{1,4}(?:,\d{1,4})*$/;
const DEEPSPEED_SWITCH = /^(?:-q|--(?:module|no_\w+|force_multi|save_pid|elastic_training|bind_cores_to_rank|quiet))$/;

/** Of its launcher. `words` are the program and its arguments. */
export function launcherChoice(words: readonly string[]): DeviceChoice | null {
  // What follows the script is the script's.
  const script = words.findIndex((word) => SCRIPT.test(word));
  const own = script < 0 ? words : words.slice(0, script);
  return byDeepSpeed(own) ?? byAccelerate(own) ?? byEnv(own);
}

/** With any of these options it deletes the variable, and numbers all of the machine's GPUs. */
function byDeepSpeed(words: readonly string[]): DeviceChoice | null {
  const at = words.findLastIndex((word) => DEEPSPEED.test(word));
  if (at < 0) return null;
  let end = at + 1;
  while (words[end]?.startsWith('-')) end += words[end]!.includes('=') || DEEPSPEED_SWITCH.test(words[end]!) ? 1 : 2;
  const valueOf = (...names: string[]): string => optionValue(words.slice(at + 1, end), names);
  const choice = (option: string, list: string | null): DeviceChoice => ({ by: `deepspeed ${option}`, list });

  const included = valueOf('--include', '-i');
  const slots = /^localhost:(.*)$/.exec(included)?.[1] ?? '';
  if (included) return choice('--include', NUMBERS.test(slots) ? [...new Set(slots.split(','))].join(',') : null);
  if (valueOf('--exclude', '-e')) return choice('--exclude', null);
  const count = valueOf('--num_gpus', '--num_accelerators');
  if (/^[1-9]\d{0,3}$/.test(count)) return choice('--num_gpus', [...Array(Number(count)).keys()].join(','));
  return Number(valueOf('--num_nodes')) > 1 ? choice('--num_nodes', null) : null;
}

function byAccelerate(words: readonly string[]): DeviceChoice | null {
  const at = words.findIndex((word, i) => ACCELERATE.test(word) && words[i + 1] === 'launch');
  const list = at < 0 ? '' : optionValue(words.slice(at), ['--gpu_ids', '--gpu-ids']);
  return NUMBERS.test(list) ? { by: 'accelerate --gpu_ids', list } : null;
}

function byEnv(words: readonly string[]): DeviceChoice | null {
  if (!ENV.test(words[0] ?? '')) return null;
  const program = words.findIndex((word, i) => i > 0 && !/^-|=/.test(word));
  const setting = words
    .slice(0, program < 0 ? undefined : program)
    .findLast((word) => word.startsWith('CUDA_VISIBLE_DEVICES='));
  return setting ? { by: 'env CUDA_VISIBLE_DEVICES', list: setting.split('=')[1]! } : null;
}

function optionValue(words: readonly string[], names: readonly string[]): string {
  const at = words.findLastIndex((word) => names.includes(word.split('=')[0]!));
  return at < 0 ? '' : (/=(.*)/s.exec(words[at]!)?.[1] ?? words[at + 1] ?? '');
}
