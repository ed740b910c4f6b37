import { PRECISIONS, type Precision } from '../../../contract/job';
import { outOfRange } from '../../../contract/misuse';
import type { Model } from '../model';
import type { TraceFile } from './format';
import { passOf } from './pass';
import { readTrace } from './read';

const WITHOUT_LOSS =
  "The trace has no loss, so the mean of the model's outputs stands for it. A loss over large outputs needs more: trace with one.";

export function modelFromTrace(given: object | string): Model {
  const trace = readTrace(given);
  const { name, torchVersion, recordings, failures } = trace;
  const precisions = PRECISIONS.filter((precision) => recordings[precision]);
  const precision = precisionOf(trace, precisions);
  const hasCheckpoints = recordings[precisions[0]!]!.steps.some((step) => 'checkpoint' in step);
  return {
    name,
    source: { trace },
    usualTrainer: 'pytorch',
    defaults: {},
    hasCheckpoints,
    traced: { precisions, settings: { torchVersion, checkpointing: hasCheckpoints, ...(precision && { precision }) } },
    notes: trace.hasLoss ? [] : [WITHOUT_LOSS],
    forward(graph) {
      const wanted = graph.settings.precision;
      // A trainer may validate in a precision that the user never asked for.
      const recording = recordings[wanted] ?? (graph.isTraining ? undefined : recordings[precisions[0]!]);
      if (recording) return passOf(recording, graph);
      const reason =
        failures[wanted] === undefined ? 'was not traced' : `failed: ${failures[wanted].replace(/\.$/, '')}`;
      throw outOfRange('precision', `one of ${precisions.join(', ')} for this trace (${wanted} ${reason})`, wanted);
    },
  };
}

/** Null where the trainer's default will do. */
function precisionOf({ weightDtypes }: TraceFile, precisions: readonly Precision[]): Precision | null {
  const built = weightDtypes.includes('bfloat16') ? 'bf16' : weightDtypes.includes('float16') ? 'fp16' : null;
  if (built !== null && precisions.includes(built)) return built;
  return precisions.includes('fp32') ? null : precisions[0]!;
}
