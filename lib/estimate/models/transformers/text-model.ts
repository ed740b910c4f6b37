// What text models share: their options, their batch and their losses.
import type { Attention, Head } from '../../../contract/job';
import { outOfRange } from '../../../contract/misuse';
import { crossEntropy, tied } from '../../graph/dense';
import { reduce } from '../../graph/elementwise';
import { sizeOf, type Graph, type Tensor } from '../../graph/graph';
import { classifier } from '../../graph/projection';
import type { Model, Pass } from '../model';
import type { ConfigReader } from './config-reader';
import { nextTokenPass, type LanguageHead } from './language-head';

export interface TextRun {
  graph: Graph;
  ids: Tensor;
  /** Null for a language-model head. */
  classes: number | null;
}

export interface TextFamily {
  /** The first is the default. */
  heads: readonly [Head, ...Head[]];
  usualLength: number;
  /** How many tokens a learned position table has room for, and the key that sizes it. */
  positions?: { count: number; key: string };
  loraTargets: readonly string[];
  /** Where transformers has no sdpa for the family. */
  attention?: Attention;
  notes?: readonly string[];
  forward(run: TextRun): Pass;
}

export const FULL_LENGTH_NOTE =
  'Every sequence is taken to be sequenceLength tokens long, with no padding mask; shorter batches need less.';

const HEAD_OF_CLASS: readonly (readonly [suffix: RegExp, head: Head])[] = [
  [/(ForCausalLM|LMHeadModel)$/, 'causal-lm'],
  [/ForMaskedLM$/, 'masked-lm'],
  [/(ForConditionalGeneration|WithLMHeadModel)$/, 'seq2seq'],
  [/ForSequenceClassification$/, 'sequence-classification'],
];

const ATTENTION_OF_NAME: Readonly<Record<string, Attention>> = {
  eager: 'eager',
  sdpa: 'sdpa',
  flash_attention_2: 'flash',
  flash_attention_3: 'flash',
  flash_attention_4: 'flash',
  flex_attention: 'flash',
};

export function textModel(name: string, config: ConfigReader, family: TextFamily): Model {
  const { heads, positions, usualLength } = family;
  const architecture = config.architecture();
  const named = HEAD_OF_CLASS.find(([suffix, head]) => suffix.test(architecture) && heads.includes(head))?.[1];
  const head = named ?? heads[0];
  const classes = config.classes();
  // A checkpoint of the bare model, such as BertModel, is given a head when it is loaded for training.
  const isBare = architecture === '' || (architecture.endsWith('Model') && !/For[A-Z]|Head|Encoder/.test(architecture));
  return {
    name,
    usualTrainer: 'transformers',
    defaults: {
      sequenceLength: Math.min(usualLength, positions?.count ?? Infinity),
      head,
      attention: attentionOf(config) ?? family.attention ?? 'sdpa',
      ...(config.flag('gradient_checkpointing', false) && { checkpointing: true }),
      ...(heads.includes('causal-lm') && { loss: 'full' }),
      ...(heads.includes('sequence-classification') && {
        classes: head === 'sequence-classification' ? classes : undefined,
      }),
    },
    heads,
    hasCheckpoints: true,
    lora: { targets: family.loraTargets },
    notes: [
      FULL_LENGTH_NOTE,
      ...(family.notes ?? []),
      ...(architecture && !named
        ? [`The head of ${architecture} is not modelled; the heads that are: ${heads.join(', ')}.`]
        : []),
    ],
    caveats: named || isBare ? [] : [`the head of ${architecture}`],
    forward(graph) {
      const { settings } = graph;
      if (positions && settings.sequenceLength! > positions.count) {
        const accepted = `at most ${positions.count}, the positions that ${name} has learned (${positions.key})`;
        throw outOfRange('sequenceLength', accepted, settings.sequenceLength);
      }
      const classifies = settings.head === 'sequence-classification';
      const ids = tokenBatch(graph);
      return family.forward({ graph, ids, classes: classifies ? (settings.classes ?? classes) : null });
    },
  };
}

function attentionOf(config: ConfigReader): Attention | undefined {
  const key = ['_attn_implementation', 'attn_implementation'].find((name) => config.raw(name));
  return key === undefined ? undefined : config.choice(key, undefined, ATTENTION_OF_NAME);
}

export function tokenBatch(graph: Graph): Tensor {
  return graph.input([graph.settings.batchSize, graph.settings.sequenceLength!], 'long');
}

export function wordTable(
  { graph, classes }: TextRun,
  name: string,
  vocabulary: number,
  width: number,
  isTied: boolean,
): Tensor {
  const table = graph.module(name, () => graph.parameter([vocabulary, width]));
  return isTied && classes === null ? tied(table) : table;
}

/** Cross-entropy over the last dimension. `extras` are returned beside the logits, and live as long. */
export function predicting(logits: Tensor, extras: readonly Tensor[] = []): Pass {
  const labels = logits.graph.input(logits.shape.slice(0, -1), 'long');
  return { outputs: [logits, ...extras], loss: () => crossEntropy(logits, labels) };
}

/** A decoder's head: the next token everywhere, or a class from the last token's score. */
export function decoderHead({ classes }: TextRun, x: Tensor, head: LanguageHead, cache: readonly Tensor[]): Pass {
  if (classes === null) return nextTokenPass(x, head, cache);
  return predicting(reduce(classifier('score', x, classes, { bias: false }), [sizeOf(x, 0), classes]), cache);
}
