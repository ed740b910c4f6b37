import { defined } from '../../../contract/defined';
import type { Job, Precision } from '../../../contract/job';
import { outOfRange } from '../../../contract/misuse';
import { ALL_LINEAR } from '../../graph/modules';
import type { Settings } from '../../settings';
import { modelFromDryRun } from './dry-run';
import { DRY_RUN_FORMAT } from './dry-run/format';
import type { Model } from '../model';
import { FULL_LENGTH_NOTE } from '../transformers/text-model';
import type { Recording, TraceFile, TraceV2 } from './format';
import { hasMarks, passOf } from './pass';
import { readTrace } from './read';
import { atLength, nearestTo, recordingsOf, shortfallsOf } from './variants';

const WITHOUT_LOSS =
  "The trace has no loss, so the mean of the model's outputs stands for it. A loss over large outputs needs more: trace with one.";
const STACKED_EXPERTS =
  'transformers keeps the experts in stacks that are no linear layers, so neither quantization nor lora.targets reaches them.';

export function modelFromTrace(given: object | string): Model {
  const trace = readTrace(given);
  if (trace.format === DRY_RUN_FORMAT) return modelFromDryRun(trace);
  const { name, torchVersion, failures } = trace;
  const facts: Partial<TraceV2> = trace.version === 1 ? {} : trace;
  const { setup, sequenceLength, checkpoint, transformersVersion, loraTargets = [ALL_LINEAR] } = facts;
  const recordings = recordingsOf(trace);
  const first = recordings[0]!;
  const precisions = [...new Set(recordings.map(({ precision }) => precision))];
  const checkpointing = hasMarks(first, 'checkpoint');
  const isCausal = trace.hasLoss && first.linears.some(({ head }) => head === 'next-token');
  const head = isCausal ? 'causal-lm' : setup?.head;
  // The model of a config is loaded as a built-in one is. Any other was set up by the user's own code.
  const settings = setup
    ? { torchVersion, transformersVersion }
    : { torchVersion, precision: precisionOf(trace, precisions), checkpointing: checkpointing || undefined };
  return {
    name,
    source: { trace },
    usualTrainer: setup ? 'transformers' : 'pytorch',
    defaults: defined({ ...tracedIn(setup), sequenceLength, head, loss: isCausal ? 'full' : undefined }),
    ...(head && { heads: [head] }),
    hasCheckpoints: checkpointing || hasMarks(first, 'block'),
    ...(first.linears.length > 0 && { lora: { targets: loraTargets } }),
    ...(checkpoint && { checkpoint }),
    caveats: facts.caveats ?? [],
    traced: {
      precisions,
      settings: defined(settings),
      isMadeAt: (sizes) => isMadeAt(sizes, first),
      shortfalls: (wanted) => shortfallsOf(wanted, recordings),
    },
    notes: notesOn(trace, facts, first),
    forward(graph) {
      checkSetup(graph.settings, setup);
      const wanted = graph.settings.precision;
      const nearest = nearestTo(graph.settings, recordings);
      // A trainer may validate in a precision that the user never asked for.
      if (nearest.length > 0 || !graph.isTraining) {
        const recording = atLength(graph.settings.sequenceLength, nearest.length > 0 ? nearest : recordings);
        return passOf(recording, graph, transformersVersion !== undefined);
      }
      const reason =
        failures[wanted] === undefined ? 'was not traced' : `failed: ${failures[wanted].replace(/\.$/, '')}`;
      throw outOfRange('precision', `one of ${precisions.join(', ')} for this trace (${wanted} ${reason})`, wanted);
    },
  };
}

function tracedIn(setup: TraceV2['setup']): Model['defaults'] {
  return { attention: setup?.attention, classes: setup?.classes, imageSize: setup?.imageSize };
}

function checkSetup(settings: Settings, setup: TraceV2['setup']): void {
  for (const [option, traced] of Object.entries(defined(tracedIn(setup)))) {
    const wanted = settings[option as keyof Settings];
    const [wantedText, tracedText] = [wanted, traced].map((value) => JSON.stringify(value));
    if (wantedText !== tracedText) {
      throw outOfRange(option, `${tracedText}, as in this trace; trace again for another`, wanted);
    }
  }
}

function isMadeAt(wanted: Pick<Job, 'imageSize' | 'sequenceLength'>, { inputs, tensors }: Recording): boolean {
  const { imageSize, sequenceLength } = wanted;
  const shapes = inputs.map((number) => tensors[number]!.slice(2));
  const sides = typeof imageSize === 'number' ? [imageSize, imageSize] : imageSize;
  return (
    (!sides || shapes.some((shape) => shape.length > 2 && String(shape.slice(-2)) === String(sides))) &&
    (!sequenceLength || shapes.some((shape) => shape[0] === sequenceLength))
  );
}

function notesOn({ hasLoss }: TraceFile, { setup, sequenceLength }: Partial<TraceV2>, { steps }: Recording): string[] {
  return [
    !hasLoss && WITHOUT_LOSS,
    setup && sequenceLength && FULL_LENGTH_NOTE,
    setup && steps.some((step) => 'op' in step && step.op === '_grouped_mm') && STACKED_EXPERTS,
  ].filter((note) => typeof note === 'string');
}

/** Undefined where the trainer's default will do. */
function precisionOf({ weightDtypes }: TraceFile, precisions: readonly Precision[]): Precision | undefined {
  const built = weightDtypes.includes('bfloat16') ? 'bf16' : weightDtypes.includes('float16') ? 'fp16' : null;
  if (built !== null && precisions.includes(built)) return built;
  return precisions.includes('fp32') ? undefined : precisions[0]!;
}
