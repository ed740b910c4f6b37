import type { Program } from './program';

export const lmdeploy: Program = {
  name: 'LMDeploy',
  sign: /[\\/]lmdeploy[\\/](?!(?:[Ll]ib|bin|\.?venv)[\\/])|\[TM\]\[|\bturbomind\b/,
  settings: [
    {
      id: 'gpu-share',
      text: 'Lower --cache-max-entry-count (cache_max_entry_count), the share of the free memory that the KV cache takes.',
      helps: ['load', 'work', 'crowded'],
    },
    {
      id: 'shorter-context',
      text: 'Lower the context length, --session-len, and --max-batch-size.',
      helps: ['load', 'work'],
    },
    { id: 'smaller-weights', text: 'Load a quantized model, such as AWQ.', helps: ['load', 'work', 'host'] },
    { id: 'shard-model', text: 'Spread the model over more GPUs with --tp.', helps: ['load', 'work'] },
  ],
};
