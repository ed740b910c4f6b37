// A transformer of which only the parameter count is known.
import { embedding, layerNorm, tied } from '../../graph/dense';
import { add, dropout, smoothActivation } from '../../graph/elementwise';
import { sizeOf, type Tensor } from '../../graph/graph';
import { concat, slice } from '../../graph/layout';
import { projection } from '../../graph/projection';
import { imageBatch, type Model } from '../model';
import { attend } from './library';
import { FULL_LENGTH_NOTE, predicting, tokenBatch } from './text-model';

type Proportions = ReturnType<typeof proportionsOf>;

// Depth follows the power law that runs through these two: BERT-base and GPT-3.
const SMALL = { parameters: 110e6, layers: 12 };
const LARGE = { parameters: 175e9, layers: 96 };
const DEPTH_EXPONENT = Math.log(LARGE.layers / SMALL.layers) / Math.log(LARGE.parameters / SMALL.parameters);

const USUAL_VOCABULARY = 32_000;
const LARGEST_VOCABULARY_SHARE = 1 / 4;
const DROPOUT = 0.1;
const PATCH_SIZE = 16;

export function transformerOfSize(parameters: number): Model {
  const model = proportionsOf(Math.round(parameters));
  const { layers, width, heads, vocabulary } = model;
  return {
    name: `a transformer of ${parameters} parameters`,
    usualTrainer: 'pytorch',
    defaults: { sequenceLength: 512, imageSize: undefined, attention: 'eager' },
    hasCheckpoints: true,
    lora: { targets: ['q_proj', 'v_proj'] },
    isGuess: true,
    notes: [
      `The architecture is a guess: ${layers} layers of width ${width} with ${heads} heads, predicting one of ${vocabulary} tokens.`,
      `An image, if imageSize is given, adds a token for each patch of ${PATCH_SIZE} x ${PATCH_SIZE} pixels.`,
      FULL_LENGTH_NOTE,
    ],
    forward(graph) {
      const table = tied(graph.parameter([vocabulary, width]));
      const words = withRemainder(embedding(tokenBatch(graph), table), model.remainder);
      let x = dropout(graph.settings.imageSize === null ? words : concat([words, patchesBeside(words)]), DROPOUT);
      for (let i = 0; i < layers; i++) x = graph.block(`layers.${i}`, () => layer(x, model));
      const head = { bias: false, isHead: true, weight: table };
      const logits = projection('lm_head', layerNorm(slice(x, words.shape)), vocabulary, head);
      return predicting(logits);
    },
  };
}

/** The widest model that the count allows. Its MLPs take up the slack, but for a small remainder. */
function proportionsOf(parameters: number) {
  const layers = Math.max(1, Math.round(SMALL.layers * (parameters / SMALL.parameters) ** DEPTH_EXPONENT));
  const vocabularyAt = (width: number): number =>
    Math.min(USUAL_VOCABULARY, Math.floor((LARGEST_VOCABULARY_SHARE * parameters) / width));
  const countAt = (width: number, inner: number): number =>
    (vocabularyAt(width) + 2) * width + layers * (4 * width ** 2 + 9 * width + inner * (2 * width + 1));

  const headSize = parameters < 1e7 ? 16 : parameters < 2e9 ? 64 : 128;
  let width = headSize;
  // An MLP is usually 4 times as wide as the model. Allowing 3.5 centres the rounding on that.
  while (countAt(width + headSize, 3.5 * (width + headSize)) <= parameters) width += headSize;
  const inner = Math.floor((parameters - countAt(width, 0)) / (layers * (2 * width + 1)));
  const remainder = parameters - countAt(width, inner);
  return { layers, width, inner, heads: width / headSize, vocabulary: vocabularyAt(width), remainder };
}

/** The parameters that no layer accounts for are trained too, as a position table would be. */
function withRemainder(x: Tensor, count: number): Tensor {
  if (count === 0) return x;
  const inputs = [x, x.graph.parameter([count])];
  return x.graph.run({ inputs, outputs: [x.graph.alias(x, x.shape, inputs)], passesGradient: true });
}

/** They have no projection of their own, so that the parameter count stays as given. */
function patchesBeside(words: Tensor): Tensor {
  const { graph } = words;
  const images = imageBatch(graph);
  const patches = Math.ceil(sizeOf(images, 2) / PATCH_SIZE) * Math.ceil(sizeOf(images, 3) / PATCH_SIZE);
  return graph.run({ inputs: [images], outputs: [graph.result(words.shape.with(1, patches), words.dtype)] });
}

function layer(x: Tensor, { width, inner, heads }: Proportions): Tensor {
  const normalized = layerNorm(x);
  const project = (name: string): Tensor => projection(name, normalized, width);
  const [query, key, value] = [project('q_proj'), project('k_proj'), project('v_proj')];
  const context = attend({ query, key, value, heads, dropout: DROPOUT }, 'plain');
  const attended = add(x, dropout(projection('o_proj', context, width), DROPOUT));

  const hidden = smoothActivation(projection('up_proj', layerNorm(attended), inner));
  return add(attended, dropout(projection('down_proj', hidden, width), DROPOUT));
}
