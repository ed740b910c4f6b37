// The task-aligned assigner weighs every label against every cell, in tensors of batch x most labels x cells.
import type { DType, Graph, Shape, Tensor } from '../../../graph/graph';
import { hasTorch } from '../../../settings';
import { mostLabels } from './labels';

/** Each label keeps this many cells. */
export const TOP_CELLS = 10;

/** `scores` are batch x cells x classes. Returns their targets. */
export function assignTargets(scores: Tensor, isRotated: boolean): Tensor {
  const { graph } = scores;
  const [batch, cells] = scores.shape as [number, number];
  const pairs = [batch, mostLabels(graph), cells];
  const probabilities = make(graph, scores.shape, scores.dtype, [scores]);
  // Ultralytics too had the dense one in its first releases, which came before PyTorch 2.
  const isDense = graph.habits.usesMmyolo || !hasTorch(graph.settings, 2, 0);
  const metrics = isDense ? rankDensely(probabilities, pairs) : rankCandidates(probabilities, pairs, isRotated);

  const oneHot = make(graph, scores.shape, 'long');
  const isMatched = make(graph, scores.shape, 'float');
  const kept = make(graph, scores.shape, 'long', [oneHot, make(graph, scores.shape, 'byte', [isMatched])]);
  const normalized = make(graph, pairs, 'float', [make(graph, pairs, 'float', metrics)]);
  return make(graph, scores.shape, 'float', [kept, normalized, probabilities, ...metrics]);
}

/** Returns the matches, the alignments and the overlaps. */
function rankCandidates(probabilities: Tensor, pairs: Shape, isRotated: boolean): Tensor[] {
  const { graph } = probabilities;
  const perPair = (reads: Tensor[] = [], dtype: DType = 'float'): Tensor => make(graph, pairs, dtype, reads);
  const isInside = (isRotated ? insideRotatedBoxes : insideBoxes)(graph, pairs);
  const [overlaps, classScores] = [perPair(), perPair([probabilities], probabilities.dtype)];
  const alignments = perPair([perPair([classScores]), perPair([overlaps])]);
  const isTop = perPair([perPair([alignments], 'byte')]);
  return [perPair([perPair([isTop, isInside])]), alignments, overlaps];
}

/** The same, but it measures the overlap of every pair, and marks the top cells with one-hot rows of 64-bit integers. */
function rankDensely(probabilities: Tensor, pairs: Shape): Tensor[] {
  const { graph } = probabilities;
  const perPair = (reads: Tensor[] = [], dtype: DType = 'float'): Tensor => make(graph, pairs, dtype, reads);
  const overlaps = perPair([probabilities]);
  const alignments = perPair([overlaps]);
  const isInside = insideBoxes(graph, pairs);
  const candidates = perPair([alignments, isInside]);
  const counts = perPair([make(graph, [...pairs, TOP_CELLS], 'long', [candidates])], 'long');
  return [perPair([counts, candidates, isInside]), alignments, overlaps];
}

function insideBoxes(graph: Graph, pairs: Shape): Tensor {
  const toCorner = (): Tensor => make(graph, [...pairs, 2], 'float');
  return make(graph, pairs, 'float', [make(graph, [...pairs, 4], 'float', [toCorner(), toCorner()])]);
}

/** Each cell's offset from a corner is projected on two sides. */
function insideRotatedBoxes(graph: Graph, pairs: Shape): Tensor {
  const offsets = make(graph, [...pairs, 2], 'float');
  const alongSide = (): Tensor => make(graph, pairs, 'float', [make(graph, offsets.shape, 'float', [offsets])]);
  return make(graph, pairs, 'byte', [alongSide(), alongSide(), offsets]);
}

/** A tensor without a gradient. `reads` live at least until it is made. */
export function make(graph: Graph, shape: Shape, dtype: DType, reads: readonly Tensor[] = []): Tensor {
  return graph.run({ inputs: reads, outputs: [graph.result(shape, dtype)] });
}
