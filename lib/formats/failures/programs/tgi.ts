import type { Program } from './program';

export const tgi: Program = {
  name: 'Text Generation Inference',
  sign: /\btext_generation_(?:launcher|server|client|router)|max-batch-prefill-tokens/,
  starting: /\bwarmup\b|ShardCannotStart|Error when initializing model/,
  formats: [
    {
      id: 'tgi-warm-up',
      kind: 'device',
      phase: 'load',
      sign: String.raw`Not enough memory to handle (?:\d{1,12} (?:prefill|total) tokens|.?max_total_tokens)`,
    },
  ],
  settings: [
    {
      id: 'shorter-context',
      text: 'Lower --max-batch-prefill-tokens, and with it the context length: --max-input-tokens and --max-total-tokens.',
      helps: ['load', 'work'],
    },
    { id: 'smaller-weights', text: 'Load a quantized model (see --quantize).', helps: ['load', 'work', 'host'] },
    { id: 'shard-model', text: 'Spread the model over more GPUs with --num-shard.', helps: ['load', 'work'] },
    { id: 'gpu-share', text: 'Lower --cuda-memory-fraction.', helps: ['work', 'crowded'] },
  ],
};
