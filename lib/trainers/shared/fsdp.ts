// FSDP's settings, which accelerate, the Trainer and Axolotl spell almost alike.
import type { Draft } from './draft';
import type { Keys } from './keys';

/** accelerate once numbered them from 1. */
const STRATEGIES = ['full_shard', 'shard_grad_op', 'no_shard', 'hybrid_shard', 'hybrid_shard_zero2'];

/** `config` is without its `fsdp_` prefixes. `options` are the words of the Trainer's `fsdp`. */
export function readFsdp(config: Keys, usualVersion?: number, options: readonly string[] = []): Draft {
  const words = options.map((option) => option.toLowerCase());
  const given = config.word('sharding_strategy', 'reshard_after_forward');
  const named = given === 'false' ? 'shard_grad_op' : (STRATEGIES[Number(given) - 1] ?? given);
  const strategy = [named, ...words].find((word) => STRATEGIES.includes(word ?? '')) ?? 'full_shard';
  if (strategy === 'no_shard') return { job: {} };
  const isOffloaded = config.isOn('offload_params', 'cpu_offload') || words.includes('offload');
  const wrapping = config.word('auto_wrap_policy') ?? 'transformer_based_wrap';
  return {
    job: {
      sharding: 'fsdp',
      fsdpVersion: (config.count('version') ?? usualVersion) as 1 | 2 | undefined,
      // The optimizer runs where the parameters are.
      offload: isOffloaded ? ['optimizer', 'parameters'] : [],
      checkpointing: config.isOn('activation_checkpointing') || undefined,
    },
    unmodelled: [
      strategy !== 'full_shard' && `FSDP's ${strategy}, taken as full_shard`,
      wrapping !== 'transformer_based_wrap' && `FSDP's ${wrapping}, taken as a unit for each layer`,
    ],
  };
}
