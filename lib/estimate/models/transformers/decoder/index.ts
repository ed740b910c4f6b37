// The pass of a decoder of any family, from tokens to loss.
import { outOfRange } from '../../../../contract/misuse';
import { embedding } from '../../../graph/dense';
import { add, dropout, scale } from '../../../graph/elementwise';
import { sizeOf, type Tensor } from '../../../graph/graph';
import { hasTransformers } from '../../../settings';
import type { Model, Pass } from '../../model';
import type { ConfigReader } from '../config-reader';
import { KeyValueCache, constant } from '../library';
import { decoderHead, textModel, wordTable, type TextRun } from '../text-model';
import { masksOf, rotationOf, selfAttention, type Surroundings } from './attention';
import { mixture } from './experts';
import type { Family } from './family';
import { mlp } from './mlp';
import { normalize } from './norms';
import { notesOn } from './notes';
import { readDecoder, type Decoder } from './read';

const USUAL_LENGTH = 2048;

export function decoder(name: string, config: ConfigReader, family: Family): Model {
  const model = readDecoder(config, family);
  const { qkv, hasSinks } = family.attention;
  return {
    ...textModel(name, config, {
      heads: ['causal-lm', 'sequence-classification'],
      usualLength: Math.min(family.paths.places ? family.sizes.positions : USUAL_LENGTH, model.positions),
      ...(family.paths.places && { positions: { count: model.positions, key: 'n_positions' } }),
      loraTargets: family.loraTargets ?? qkv.toSpliced(1, 1),
      attention: hasSinks ? 'eager' : 'sdpa',
      forward: (run) => forward(run, model),
    }),
    notesOn: (settings) => notesOn(settings, model),
  };
}

function forward(run: TextRun, model: Decoder): Pass {
  const { graph } = run;
  const { paths, scalesWords } = model.family;
  const table = wordTable(run, paths.words, model.vocabulary, model.width, model.isTied);
  const found = embedding(run.ids, table);
  const words = scalesWords ? scale(found) : found;
  const places = paths.places === undefined ? [] : [placesOf(run, paths.places, model)];
  const rotation = rotationOf(words, model);
  const masks = masksOf(words, model);
  const cache = new KeyValueCache(graph, model.useCache);
  const returned: Tensor[] = [];

  let x = dropout(
    places.reduce((sum, place) => add(sum, place), words),
    model.dropouts.words,
  );
  masks.forEach((mask, index) => {
    if (model.returnsHiddenStates) returned.push(x);
    x = graph.block(`${paths.layers}.${index}`, () => layer(x, index, model, { cache, rotation, mask }, returned));
  });
  graph.hold(words, ...places);
  x = normalize(paths.norm, x, model);
  if (model.returnsHiddenStates) returned.push(x);

  const { vocabulary, isTied, biases, capsLogits } = model;
  const name = (!hasTransformers(graph.settings, 5, 0) && paths.formerHead) || 'lm_head';
  const head = { name, vocabulary, weight: isTied ? table : undefined, bias: biases.head, isCapped: capsLogits };
  const pass = decoderHead(run, x, head, [...cache.tensors, ...returned]);
  if (model.experts) checkIsTrained(run);
  return pass;
}

function placesOf({ graph, ids }: TextRun, path: string, { positions, width }: Decoder): Tensor {
  const table = graph.module(path, () => graph.parameter([positions, width]));
  return embedding(constant(graph, [1, sizeOf(ids, 1)], 'long'), table);
}

/** It adds to `returned` what the model returns beside its logits. */
function layer(x: Tensor, index: number, model: Decoder, surroundings: Surroundings, returned: Tensor[]): Tensor {
  const { family, experts, dropouts } = model;
  const { beforeAttention, afterAttention, beforeMlp, afterMlp } = family.norms;
  const normalized = (name: string | undefined, y: Tensor): Tensor => (name ? normalize(name, y, model) : y);
  const feedForward = (y: Tensor): Tensor => {
    const result = experts?.isIn(index) ? mixture(y, model, experts, returned) : mlp('mlp', y, model);
    return dropout(normalized(afterMlp, result), dropouts.residual);
  };

  const input = normalized(beforeAttention, x);
  const attended = dropout(normalized(afterAttention, selfAttention(input, model, surroundings)), dropouts.residual);
  if (model.isParallel) return add(add(feedForward(beforeMlp ? normalize(beforeMlp, x, model) : input), attended), x);
  const sum = add(x, attended);
  return add(sum, feedForward(normalized(beforeMlp, sum)));
}

function checkIsTrained({ graph: { settings, parameters } }: TextRun): void {
  const { lora, frozen } = settings;
  if (!lora || frozen.length > 0 || parameters.some(({ needsGradient }) => needsGradient)) return;
  const accepted = 'layers that PEFT adapts, such as q_proj; it passes over fused experts in this job';
  throw outOfRange('lora.targets', accepted, lora.targets.join(', '));
}
