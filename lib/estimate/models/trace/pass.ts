// Lays a recorded pass out as a graph, which the training step then runs like any other.
import type { Graph, Op } from '../../graph/graph';
import type { Pass } from '../model';
import type { Recording, TracedMark, TracedOp } from './format';
import { libraryCallOf } from './kernels';
import { TracedLinears } from './linears';
import { nodeOp } from './nodes';
import { TracedTensors } from './tensors';

export function hasMarks({ steps }: Recording, kind: 'checkpoint' | 'block'): boolean {
  return steps.some((step) => kind in step);
}

/** `hasCache`: what the blocks leave behind is a cache, which checkpointing turns off. */
export function passOf(recording: Recording, graph: Graph, hasCache: boolean): Pass {
  // Autocast's casts, and its cache of them, were recorded like everything else.
  graph.autocast = false;
  const tensors = new TracedTensors(graph, recording);
  const linears = new TracedLinears(graph, tensors, recording);
  const steps = recording.steps.values();
  // A model that checkpoints by itself has said what its blocks are.
  const kind = hasMarks(recording, 'checkpoint') ? 'checkpoint' : 'block';
  const madeInBlocks = new Set<number>();
  let ending: Pass | null = null;

  /** Returns at the end of the block that is open. One inside another adds nothing. */
  const runSteps = (isInBlock: boolean): void => {
    for (let depth = 0; depth >= 0 && ending === null;) {
      const step = steps.next().value;
      if (step === undefined) return;
      if ('node' in step) {
        const op = graph.isTraining && nodeOp(step, tensors);
        if (op) graph.run(op);
        continue;
      }
      if ('linear' in step) {
        ending = linears.runAsLoss(step);
        if (ending) return;
        linears.run(step);
      } else if ('op' in step) graph.run(forwardOp(step, tensors));
      if (isInBlock && 'makes' in step) for (const number of step.makes) madeInBlocks.add(number);
      for (const tensor of tensors.all(step.frees)) graph.hold(tensor);
      const mark = (step as TracedMark)[kind];
      if (mark && isInBlock) depth += mark === 'start' ? 1 : -1;
      else if (mark === 'start') graph.block('', () => runSteps(true));
    }
  };
  runSteps(false);
  linears.finish();
  tensors.declareUnused();

  const dropsCache = hasCache && kind === 'block' && graph.settings.checkpointing;
  const kept = recording.kept.filter((number) => tensors.has(number) && !(dropsCache && madeInBlocks.has(number)));
  return { loss: () => tensors.at(recording.seed), ...(ending as Pass | null), outputs: tensors.all(kept) };
}

function forwardOp(op: TracedOp, tensors: TracedTensors): Op {
  const inputs = tensors.all(op.reads);
  return { inputs, outputs: tensors.made(op.makes, inputs), ...libraryCallOf(op, tensors) };
}
