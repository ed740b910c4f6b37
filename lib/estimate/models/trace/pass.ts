// Lays a recorded pass out as a graph, which the training step then runs like any other.
import type { Graph, Op } from '../../graph/graph';
import type { Pass } from '../model';
import type { Recording, TracedNode, TracedOp } from './format';
import { libraryCallOf } from './kernels';
import { TracedTensors } from './tensors';

export function passOf(recording: Recording, graph: Graph): Pass {
  // Autocast's casts, and its cache of them, were recorded like everything else.
  graph.autocast = false;
  const tensors = new TracedTensors(graph, recording);
  const steps = recording.steps.values();

  /** Returns at the end of the checkpoint that is open. One inside another adds nothing. */
  const runSteps = (isInCheckpoint: boolean): void => {
    for (let depth = 0, step = steps.next().value; step !== undefined; step = steps.next().value) {
      if ('node' in step) {
        if (graph.isTraining) graph.run(nodeOp(step, tensors));
        continue;
      }
      if (!('checkpoint' in step)) graph.run(forwardOp(step, tensors));
      for (const tensor of tensors.all(step.frees)) graph.hold(tensor);
      if (!('checkpoint' in step)) continue;
      if (isInCheckpoint) depth += step.checkpoint === 'start' ? 1 : -1;
      else if (step.checkpoint === 'start') graph.block('', () => runSteps(true));
      if (depth < 0) return;
    }
  };
  runSteps(false);
  return { outputs: tensors.all(recording.kept), loss: () => tensors.at(recording.seed) };
}

function forwardOp(op: TracedOp, tensors: TracedTensors): Op {
  const inputs = tensors.all(op.reads);
  return { inputs, outputs: tensors.made(op.makes, inputs), ...libraryCallOf(op, tensors) };
}

function nodeOp({ saves, takes, ops, gives }: TracedNode, tensors: TracedTensors): Op {
  const backward = {
    takes: tensors.all(takes),
    kernels: ops.map((op) => ({
      makes: tensors.all(op.makes),
      frees: tensors.all(op.frees),
      ...libraryCallOf(op, tensors),
    })),
    gives: gives.map(({ to, from, isView = false }) => ({
      to: tensors.at(to),
      from: from === undefined ? from : tensors.at(from),
      isView,
    })),
  };
  return { inputs: [], outputs: [], saves: tensors.all(saves), backward };
}
