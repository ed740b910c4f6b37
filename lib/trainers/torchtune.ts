// torchtune, which has models and loops of its own.
import type { Job, Lora, Optimizer } from '../contract/job';
import type { Profile } from './profile';
import { inCode, pytorch } from './pytorch';
import { lastValue } from './shared/arguments';
import { keysOn, unreadWeightyKeys, type Draft, type Invocation } from './shared/draft';
import type { Keys, Values } from './shared/keys';
import { afterProgram, assignments, longFlags } from './shared/long-flags';
import { loraOf } from './shared/peft';
import { weightsIn } from './shared/training-arguments';

/** From a builder's name to the checkpoint that it is for. `#` is the size, such as 0.5B. */
const CHECKPOINTS: readonly [builder: RegExp, name: string][] = [
  [/^llama2_(\d+b)/, 'meta-llama/Llama-2-#-hf'],
  [/^code_llama2_(\d+b)/, 'codellama/CodeLlama-#-hf'],
  [/^llama3_(\d+b)/, 'meta-llama/Meta-Llama-3-#'],
  [/^llama3_1_(\d+b)/, 'meta-llama/Llama-3.1-#'],
  [/^llama3_2_(\d+b)/, 'meta-llama/Llama-3.2-#'],
  [/^llama3_2_vision_(\d+b)/, 'meta-llama/Llama-3.2-#-Vision'],
  [/^llama3_3_(\d+b)/, 'meta-llama/Llama-3.3-#-Instruct'],
  [/^llama4_scout_(\d+b)/, 'meta-llama/Llama-4-Scout-#-16E'],
  [/^llama4_maverick_(\d+b)/, 'meta-llama/Llama-4-Maverick-#-128E'],
  [/^gemma_(\d+b)/, 'google/gemma-#'],
  [/^gemma2_(\d+b)/, 'google/gemma-2-#'],
  [/^mistral_(\d+b)/, 'mistralai/Mistral-#-v0.1'],
  [/^phi3_mini/, 'microsoft/Phi-3-mini-4k-instruct'],
  [/^phi4_14b/, 'microsoft/phi-4'],
  [/^qwen2_5_([\d_]+b)/, 'Qwen/Qwen2.5-#'],
  [/^qwen2_([\d_]+b)/, 'Qwen/Qwen2-#'],
  [/^qwen3_(\d+b)_a3b|^qwen3_moe_(\d+b)_a3b/, 'Qwen/Qwen3-30B-A3B'],
  [/^qwen3_([\d_]+b)/, 'Qwen/Qwen3-#'],
];
const OPTIMIZERS: readonly [component: string, optimizer: Optimizer][] = [
  ['torch.optim.AdamW', 'adamw'],
  ['torch.optim.Adam', 'adam'],
  ['torch.optim.SGD', 'sgd'],
  ['torch.optim.Adafactor', 'adafactor'],
  ['bitsandbytes.optim.AdamW8bit', 'adamw-8bit'],
  ['bitsandbytes.optim.PagedAdamW', 'paged-adamw'],
  ['bitsandbytes.optim.PagedAdamW8bit', 'paged-adamw-8bit'],
];
const CHUNKED_LOSS = 'torchtune.modules.loss.LinearCrossEntropyLoss';
const LOSS_CHUNKS = 8;

export const torchtune: Profile = {
  defaults: pytorch.defaults,
  // Its configs ask for the fused AdamW, and its models have no cache while they train.
  update: { way: 'fused', fromTorch: [2, 0] },
  turnsCacheOff: true,
  textDefaults: { precision: 'bf16', loss: 'chunked', fsdpVersion: 2 },
  narrowsAdapters: 'always',
  lossChunks: LOSS_CHUNKS,
  flags: {
    batchSize: (size) => [`batch_size=${size}`],
    gradientAccumulation: (steps) => [`gradient_accumulation_steps=${steps}`],
    sequenceLength: (tokens) => [`tokenizer.max_seq_len=${tokens}`],
    // It has neither mixed precision nor fp16.
    precision: (precision) => (precision.endsWith('bf16') ? ['dtype=bf16'] : []),
    checkpointing: (isOn) => [`enable_activation_checkpointing=${isOn}`],
    optimizer(optimizer) {
      const component = OPTIMIZERS.find(([, known]) => known === optimizer)?.[0];
      if (component === undefined) return [];
      return [`optimizer._component_=${component}`, ...(component.startsWith('torch') ? [] : ['~optimizer.fused'])];
    },
    quantization: (kind) => (kind === 'int8' ? [] : ['model.quantize_base=true']),
    loss: (loss) => (loss === 'chunked' ? [`loss._component_=${CHUNKED_LOSS}`] : []),
    offload: (parts) => [
      ...(parts.includes('activations') ? ['enable_activation_offloading=true'] : []),
      ...(parts.includes('parameters') ? ['fsdp_cpu_offload=true'] : []),
    ],
    // Each of these takes another recipe.
    model: inCode,
    lora: inCode,
    sharding: inCode,
  },
  configLines: (args) => args.map((argument) => argument.replace('=', ': ').replace(/^~/, 'no ')),
  launch: { claims: (keys) => keys.has('model._component_', 'policy_model._component_'), invocation, inComments, read },
};

function invocation(words: readonly string[]): Invocation | null {
  const at = afterProgram(words, /^tune$/, /^run$/);
  if (at < 0) return null;
  const file = lastValue(longFlags(words, at), 'config');
  const recipe = words.slice(at).find((word) => /_(?:distributed|single_device)(?:\.py)?$/.test(word));
  return { file, overrides: assignments(words.slice(at)), implied: { recipe } };
}

/** A file does not name its recipe, but those that it ships show their command at the top. */
function inComments(text: string): Values {
  const words = /^#\s{0,20}(tune run .{0,300})/m.exec(text)?.[1]!.split(/\s+/);
  return words ? { ...invocation(words)?.implied, processes: lastValue(longFlags(words), 'nproc_per_node') } : {};
}

function read(keys: Keys): Draft {
  if (!keys.has('optimizer')) throw keys.refuse('it has no optimizer, and only training is estimated');
  const model = keys.section(keys.has('policy_model') ? 'policy_model' : 'model');
  const [, adapter, builder = ''] = /(?:^|\.)(q?lora_)?(\w+)$/.exec(model.text('_component_') ?? '') ?? [];
  const folder = keys.text('checkpointer.checkpoint_dir');
  const { optimizer, unknown } = optimizerOf(keys.section('optimizer'));
  const loss = keys.text('loss._component_') ?? CHUNKED_LOSS;
  const isChunked = /LinearCrossEntropy|CEWithChunked/.test(loss);
  const isOffloaded = keys.isOn('fsdp_cpu_offload', 'fsdp.cpu_offload');
  const isSharded = isOffloaded || isDistributed(keys);
  const shownGpus = Number(keys.raw('processes')) || undefined;
  const isQuantized = model.flag('quantize_base') ?? adapter === 'qlora_';
  return {
    job: {
      model: checkpointOf(builder) ?? folder?.replace(/[/\\]+$/, ''),
      batchSize: keys.count('batch_size'),
      gradientAccumulation: keys.count('gradient_accumulation_steps'),
      sequenceLength: keys.count('tokenizer.max_seq_len', 'dataset.max_seq_len'),
      optimizer,
      checkpointing: keys.isOn('enable_activation_checkpointing') || keys.word('ac_mode') === 'full',
      loss: isChunked ? 'chunked' : 'full',
      // torchao's NF4 quantizes its scales too.
      quantization: isQuantized ? 'nf4-double' : undefined,
      lora: adapter ? loraIn(model, builder) : undefined,
      sharding: isSharded ? 'fsdp' : undefined,
      offload: [
        ...(isOffloaded ? (['optimizer', 'parameters'] as const) : []),
        ...(keys.flag('enable_activation_offloading') ? (['activations'] as const) : []),
      ],
      workers: keys.count('dataloader.num_workers'),
      pinMemory: keys.flag('dataloader.pin_memory'),
    },
    weights: weightsIn(keys, 'dtype') ?? 'fp32',
    modelFolder: folder,
    alwaysShards: true,
    defaults: { gpus: shownGpus },
    open: {
      sequenceLength: 'the length of sequences, as max_seq_len sets no limit',
      ...(shownGpus && { gpus: `the number of GPUs, which only a comment gives (taken as ${shownGpus})` }),
    },
    unmodelled: [
      !isChunked && !loss.endsWith('CrossEntropyLoss') && `what ${loss.split('.').at(-1)} adds to supervised training`,
      (keys.count('loss.num_output_chunks') ?? LOSS_CHUNKS) !== LOSS_CHUNKS && 'num_output_chunks',
      keys.word('ac_mode') === 'selective' && 'selective checkpointing',
      keys.flag('fsdp_reshard_after_forward') === false && 'fsdp_reshard_after_forward',
      unknown,
      ...keysOn(model, 'use_dora'),
      ...keysOn(keys, 'optimizer_in_bwd', 'enable_fp8_training'),
      ...unreadWeightyKeys(keys),
    ],
  };
}

function checkpointOf(builder: string): string | undefined {
  const [pattern, name] = CHECKPOINTS.find(([pattern]) => pattern.test(builder)) ?? [];
  const size = pattern?.exec(builder)?.[1]?.replace('_', '.') ?? '';
  return name?.replace('#', /gemma|Llama-2|CodeLlama/.test(name) ? size : size.toUpperCase());
}

/** The recipe decides. These keys are read by the distributed ones only. */
function isDistributed(keys: Keys): boolean {
  const recipe = keys.text('recipe');
  if (recipe) return recipe.includes('distributed');
  return keys.has('fsdp_cpu_offload', 'custom_sharded_layers', 'tensor_parallel_dim', 'data_parallel_shard_dim');
}

function optimizerOf(keys: Keys): { optimizer: Job['optimizer']; unknown: string | false } {
  const nameOf = (component = ''): string => component.split('.').at(-1)!;
  const name = nameOf(keys.text('_component_'));
  const optimizer = OPTIMIZERS.find(([component]) => nameOf(component) === name)?.[1];
  return {
    optimizer: optimizer === 'sgd' && keys.isOn('momentum') ? 'sgd-momentum' : optimizer,
    unknown: !optimizer && `optimizer ${name}, taken as AdamW`,
  };
}

/** In the names of transformers, whose Phi joins projections that torchtune keeps apart. */
function loraIn(model: Keys, builder: string): Lora {
  const attention = model.list('lora_attn_modules')?.map((name) => name.replace('output_proj', 'o_proj')) ?? [];
  const names = [
    ...attention,
    ...(model.flag('apply_lora_to_mlp') ? ['gate_proj', 'up_proj', 'down_proj'] : []),
    ...(model.flag('apply_lora_to_output') ? ['lm_head'] : []),
  ];
  const joined = names.map((name) => name.replace(/^[qkv]_/, 'qkv_').replace(/^(?:gate|up)_/, 'gate_up_'));
  return loraOf({
    rank: model.count('lora_rank') ?? 8,
    targets: builder.startsWith('phi') ? [...new Set(joined)] : names,
    dropout: model.number('lora_dropout') ?? 0,
  });
}
