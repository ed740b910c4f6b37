// A mixture of experts. Every token goes to as many of them whatever its value, so one stack of weights can stand for all.
import { bareProjection } from '../../../graph/bare-projection';
import { autocastUp, cast } from '../../../graph/casts';
import { softmaxAs } from '../../../graph/dense';
import {
  add,
  multiply,
  outputActivation,
  reduce,
  savedFactors,
  scale,
  shift,
  smoothActivation,
} from '../../../graph/elementwise';
import { sizeOf, type Shape, type Tensor } from '../../../graph/graph';
import { split } from '../../../graph/layout';
import { projection } from '../../../graph/projection';
import { hasTransformers, type Settings } from '../../../settings';
import { constant } from '../library';
import { gateHalves, mlp } from './mlp';
import type { Decoder, Experts } from './read';

/** transformers 5 keeps a layer's experts in two parameters of three dimensions, which are no linear modules. */
export function areFused(settings: Settings, { separate }: Experts): boolean {
  return !separate || hasTransformers(settings, 5, 0);
}

/** It adds to `returned` what the model returns beside its logits. */
export function mixture(input: Tensor, model: Decoder, experts: Experts, returned: Tensor[]): Tensor {
  const { graph } = input;
  const { count, inner, sharedInner, router, hasBiases, isRenamedByPeft } = experts;
  const separate = areFused(graph.settings, experts) ? undefined : experts.separate;
  return graph.module(separate?.module ?? 'mlp', () => {
    const isJittered = experts.jitter > 0 && graph.isTraining;
    const x = isJittered ? multiply(input, constant(graph, input.shape, input.dtype)) : input;
    const shared = sharedInner === undefined ? undefined : mlp('shared_expert', x, model, { inner: sharedInner });
    const scores = separate
      ? projection(router, x, count, { bias: false })
      : bareProjection(router, x, count, {
          bias: hasBiases,
          formerNames: experts.separate && [router],
          isRenamedByPeft,
        });
    if (experts.returnsScores) returned.push(scores);
    const shares = sharesOf(scores, experts);

    const rows = pick(x, x.shape.with(1, sizeOf(shares, 1)));
    const results = separate
      ? mlp('experts', rows, model, { names: separate.mlp, inner, experts: count })
      : fusedExperts(rows, model, experts);
    const mixed = separate ? addedUp(results, shares, x) : inTokenOrder(multiply(results, shares), x, [rows, results]);
    if (!shared) return cast(mixed, x.dtype);
    const gate = outputActivation(projection('shared_expert_gate', x, 1, { bias: false }));
    return add(cast(mixed, x.dtype), multiply(gate, shared));
  });
}

/** One for each pair of a token and an expert that it goes to. */
function sharesOf(scores: Tensor, { perToken, isClamped, hasFloatShares }: Experts): Tensor {
  const pairs = [sizeOf(scores, 0), sizeOf(scores, 1) * perToken, 1];
  if (isClamped) return softmaxAs(pick(scores, pairs), scores.dtype);
  const shares = pick(softmaxAs(cast(scores, 'float'), 'float'), pairs);
  return hasFloatShares && hasTransformers(scores.graph.settings, 5, 0) ? shares : cast(shares, scores.dtype);
}

function fusedExperts(rows: Tensor, { activation, width }: Decoder, experts: Experts): Tensor {
  const { count, inner, hasBiases, isClamped, separate, isRenamedByPeft } = experts;
  const project = (name: string, x: Tensor, features: number, formerNames: string[] | undefined): Tensor =>
    // The rows of absent experts are zeroed in a copy.
    scale(
      bareProjection(`experts.${name}`, x, features, { experts: count, bias: hasBiases, formerNames, isRenamedByPeft }),
    );
  const packed = project('gate_up_proj', rows, 2 * inner, separate && [separate.mlp.gate, separate.mlp.up]);
  const hidden = isClamped ? clampedGate(packed) : gateHalves(packed, activation);
  return project('down_proj', hidden, width, separate && [separate.mlp.down]);
}

function clampedGate(packed: Tensor): Tensor {
  const half = sizeOf(packed, -1) / 2;
  const [gate, up] = split(packed, [half, half], -1).map(smoothActivation) as [Tensor, Tensor];
  const opened = multiply(gate, outputActivation(scale(gate)));
  return multiply(shift(up), opened);
}

/** One expert after another adds its weighted results to the tokens, and `index_add_` keeps what it adds. */
function addedUp(results: Tensor, shares: Tensor, { graph, shape, dtype }: Tensor): Tensor {
  const inputs = [results, shares];
  const saves = [...savedFactors(results, shares), graph.result(results.shape, dtype)];
  return graph.run({ inputs, outputs: [graph.result(shape, dtype, inputs)], saves });
}

function inTokenOrder(weighted: Tensor, tokens: Tensor, stillNamed: readonly Tensor[]): Tensor {
  const sum = reduce(autocastUp(pick(weighted, weighted.shape)), tokens.shape);
  tokens.graph.hold(...stillNamed);
  return sum;
}

/** Takes rows by their indices, which it keeps. */
function pick(x: Tensor, shape: Shape): Tensor {
  const { graph } = x;
  const saves = [graph.result(shape.slice(0, -1), 'long')];
  return graph.run({ inputs: [x], outputs: [graph.result(shape, x.dtype, [x])], saves });
}
